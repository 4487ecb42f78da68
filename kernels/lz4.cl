// LZ4 and bitshuffle-LZ4 decoding: a work-group for each block of each frame.
//
// The host has found the blocks (proto/codecs/blocks.hpp) and checked that they lie inside their frame. All
// lanes parse the same sequence and share its copies. Every length and distance is checked before use, so a
// corrupt block touches nothing outside itself and only marks its frame.
//   lz4_small  blocks of up to LZ4_BLOCK bytes, in local memory. The block is put at the end of the buffer and
//              decoded in place, towards it: with LZ4_MARGIN to spare, no valid stream overtakes itself.
//              A short stream, as of a nearly empty block, is all parsing; there each lane takes a sequence.
//   lz4_large  any others, in global memory.

typedef struct {
  uint source, source_bytes;  // the top bit of source_bytes: stored as it is
  uint target, target_bytes;
} Block;

#define STORED 0x80000000U
#define LZ4_SPILL 32  // a copy may write this much past its end
#define LZ4_MARGIN (LZ4_BLOCK / 255 + 32 + LZ4_SPILL)
#define LZ4_SHORT (LZ4_LANES > 1 && LZ4_BLOCK >= 2048 && LZ4_BLOCK < 65536 ? 512 : 0)  // bytes of a stream that is parsed side by side
#define LZ4_BUFFER ((LZ4_BLOCK + (LZ4_SHORT > LZ4_MARGIN ? LZ4_SHORT : LZ4_MARGIN) + 47) / 16 * 16)

// Adds a length's further bytes. Past `end` it gives a length that no block can hold.
#define EXTEND_LENGTH(length, bytes, at, end)             \
  if (length == 15) {                                     \
    uint more;                                            \
    do {                                                  \
      more = at < end ? bytes[at++] : 0x40000000;         \
      length += more;                                     \
    } while (more == 255 && length < 0x40000000);         \
  }

// Decodes bytes[at .. end) into `size` bytes, through copy_literals(out, at, n) and copy_match(out, distance,
// n); `fits(out, at)` says whether output may reach `out` while `at` is still to be read. Sets `valid`. The
// loop has one exit, as PoCL gets barriers wrong in others: what is not to be copied gets a length of 0.
#define DECODE_SEQUENCES(bytes, at, end, size, copy_literals, copy_match, fits, valid)                   \
  uint out = 0;                                                                                          \
  bool goes_on;                                                                                          \
  do {                                                                                                   \
    const uint token = bytes[at++];                                                                      \
    uint literals = token >> 4, length = token & 15;                                                     \
    EXTEND_LENGTH(literals, bytes, at, end)                                                              \
    valid = at + literals <= end && out + literals <= size;                                              \
    literals = valid ? literals : 0;                                                                     \
    const uint first = at;                                                                               \
    at += literals;                                                                                      \
    goes_on = valid && at + 2 < end;                                                                     \
    valid = valid && at == end && out + literals == size;                                                \
    const uint distance = goes_on ? bytes[at] | bytes[at + 1] << 8 : 0;                                  \
    at += 2;                                                                                             \
    EXTEND_LENGTH(length, bytes, at, end)                                                                \
    copy_literals(out, first, literals);                                                                 \
    out += literals;                                                                                     \
    length += 4;                                                                                         \
    goes_on = distance - 1 < out && out + length <= size && at < end && fits(out + length, at);          \
    copy_match(out, distance, goes_on ? length : 0);                                                     \
    out += length;                                                                                       \
  } while (goes_on);

#if LZ4_LANES == 1

INLINE void move_literals(__local uchar* buffer, uint out, uint at, uint count) {
  for (uint i = 0; i < count; i += 16) vstore16(vload16(0, buffer + at + i), 0, buffer + out + i);
}

INLINE void repeat_match(__local uchar* buffer, uint out, uint distance, uint length) {
  __local uchar* to = buffer + out;
  __local const uchar* from = to - distance;
  if (distance >= 16 || length == 0) {
    for (uint i = 0; i < length; i += 16) vstore16(vload16(0, from + i), 0, to + i);
    return;
  }
  for (uint i = 0; i < 16; ++i) to[i] = from[i];
  const uchar16 pattern = vload16(0, to);
  const uint step = 16 - 16 % distance;
  for (uint i = step; i < length; i += step) vstore16(pattern, 0, to + i);
}

#else

// Output may lie less than a group's width before its input, so all lanes read before any writes.
INLINE void move_literals(__local uchar* buffer, uint out, uint at, uint count) {
  uint i = get_local_id(0), done = 0;
#pragma unroll 1
  do {
    const uchar byte = i < count ? buffer[at + i] : 0;
    SYNC_LANES(CLK_LOCAL_MEM_FENCE);
    if (i < count) buffer[out + i] = byte;
    i += LZ4_LANES;
  } while ((done += LZ4_LANES) < count);
}

#ifdef __NV_CL_C_VERSION
#define RECIPROCAL(number) native_recip(number)  // good to the last bit there
#else
#define RECIPROCAL(number) (1.0f / (number))
#endif

// `number` modulo `period`, given its reciprocal; exact for the sizes of a block, and far cheaper than `%`.
INLINE uint wrapped(uint number, uint period, float reciprocal) {
  return number - period * (uint)(((float)number + 0.5f) * reciprocal);
}

// A match repeats the `distance` bytes before it. Its head is copied byte by byte; the rest in aligned
// words, each read from the first period, which the head has continued by the few bytes that this needs.
INLINE void repeat_match(__local uchar* buffer, uint out, uint distance, uint length) {
  const uint lane = get_local_id(0), from = out - distance;
  const float reciprocal = RECIPROCAL((float)distance);
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  if (lane < length) buffer[out + lane] = buffer[from + wrapped(lane, distance, reciprocal)];
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  if (length <= LZ4_LANES) return;
  __local uint* words = (__local uint*)buffer;
  const uint first = (out + LZ4_LANES) / 4, end = (out + length + 3) / 4;
  if (distance <= 2) {  // as in the long runs of zeros that end most blocks
    const uint word = words[first - 1];
    if (lane < 3) words[first + lane] = word;
#pragma unroll 1
    for (uint line = (first + 3) / 4 + lane; 4 * line < end; line += LZ4_LANES) ((__local uint4*)buffer)[line] = word;
    return;
  }
#pragma unroll 1
  for (uint word = first + lane; word < end; word += LZ4_LANES) {
    const uint source = from + wrapped(4 * word - out, distance, reciprocal);
    words[word] = upsample(words[source / 4 + 1], words[source / 4]) >> (source % 4 * 8);
  }
}

typedef struct {
  uint first, literals;
  uint distance, length;  // of its match; the last has none
  uint next;              // where the next one starts
} Sequence;

INLINE Sequence parse_sequence(__local const uchar* bytes, uint at, uint end) {
  const uint token = bytes[at++];
  uint literals = token >> 4, length = token & 15;
  EXTEND_LENGTH(literals, bytes, at, end)
  Sequence sequence = {at, min(literals, LZ4_BLOCK + 1U), 0, 0, end};
  at += sequence.literals + 2;
  if (at < end) {
    sequence.distance = bytes[at - 2] | bytes[at - 1] << 8;
    EXTEND_LENGTH(length, bytes, at, end)
    sequence.length = min(length + 4, LZ4_BLOCK + 1U);
    sequence.next = at;
  }
  return sequence;
}

typedef struct {
  uint2 matches[LZ4_LANES];  // (where it goes and its length, its distance)
  uint scratch[LZ4_LANES];
  uint bad;
  ushort starts[LZ4_SHORT / 3 + 1];
} ShortWork;

// Unlike repeat_match, it writes nothing past its end.
INLINE void repeat_exactly(__local uchar* buffer, uint out, uint distance, uint length) {
  uint i = get_local_id(0);
  if (length > 3 * LZ4_LANES) {
    repeat_match(buffer, out, distance, length - LZ4_SPILL);
    i += length - LZ4_SPILL;
  }
  const float reciprocal = RECIPROCAL((float)distance);
#pragma unroll 1
  for (; i < length; i += LZ4_LANES) buffer[out + i] = buffer[out - distance + wrapped(i, distance, reciprocal)];
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
}

// Decodes a stream that lies wholly past the output. Each byte is first taken as if a sequence began there, so
// that finding the true ones is a walk through a table. Only the matches are then copied one after the other.
INLINE bool decode_short(__local uchar* buffer, uint start, uint end, uint size, __local ShortWork* work) {
  const uint lane = get_local_id(0);
  __local ushort* nexts = (__local ushort*)buffer;
  for (uint at = start + lane; at < end; at += LZ4_LANES) nexts[at - start] = parse_sequence(buffer, at, end).next - start;
  if (lane == 0) work->bad = 0;
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  uint count = 0, done = 0;
#pragma unroll 1
  for (uint at = 0; at < end - start; at = nexts[at], ++count) {
    if (lane == 0) work->starts[count] = at;
  }
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);

  for (uint first = 0; first < count; first += LZ4_LANES) {
    Sequence mine = {end, 0, 0, 0, end};
    if (first + lane < count) mine = parse_sequence(buffer, start + work->starts[first + lane], end);
    uint total;
    const uint out = done + scan_lanes(mine.literals + mine.length, work->scratch, LZ4_LANES, &total);
    const uint match = out + mine.literals;
    done += total;
    const bool whole = mine.length == 0 ? mine.first + mine.literals == end : mine.next < end && mine.distance - 1 < match;
    if (!whole || match + mine.length > size) {
      work->bad = 1;
      mine.literals = mine.length = 0;
    }
#pragma unroll 1
    for (uint i = 0; i < mine.literals; ++i) buffer[out + i] = buffer[mine.first + i];
    work->matches[lane] = (uint2)(match << 16 | mine.length, mine.distance);
    SYNC_LANES(CLK_LOCAL_MEM_FENCE);
    uint2 next = work->matches[0];
#pragma unroll 1
    for (uint i = 1; i <= min((uint)LZ4_LANES, count - first); ++i) {
      const uint2 now = next;
      next = work->matches[i % LZ4_LANES];
      repeat_exactly(buffer, now.x >> 16, now.y, now.x & 0xFFFF);
    }
  }
  return work->bad == 0 && done == size;
}

#endif

INLINE bool is_small(Block block) {
  return block.target_bytes <= LZ4_BLOCK && block.source_bytes <= LZ4_BLOCK + LZ4_MARGIN - LZ4_SPILL;
}

INLINE void report_bad_block(__global FrameEntry* frame) {
  if (get_local_id(0) != 0) return;
  atomic_max(&frame->fault, (uint)BAD_BLOCK);
  atomic_min(&frame->detail, (uint)get_group_id(0));
}

// `width` is that of a shuffled pixel, or 0 for plain LZ4. Stored blocks of any size are copied here too.
KERNEL(LZ4_LANES) lz4_small(__global const uchar* restrict input, __global FrameEntry* restrict table,
                            __global const Block* restrict blocks, __global uchar* restrict dense, ulong stride,
                            uint width) {
  __local uint4 aligned[LZ4_BUFFER / 16 + 1];
  __local uint used;
  __local uchar* buffer = (__local uchar*)aligned;
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const uint lane = get_local_id(0);
  const Block block = blocks[frame->first_piece + get_group_id(0)];
  const uint source = frame->offset + block.source;
  __global uchar* target = dense + get_group_id(1) * stride + block.target;
  if (block.source_bytes & STORED) {
    for (uint i = lane; i < block.target_bytes; i += LZ4_LANES) target[i] = input[source + i];
  }
  if (!is_small(block)) return;

  const uint lines = (source % 16 + block.source_bytes + 15) / 16, first_line = LZ4_BUFFER / 16 - lines;
  for (uint i = lane; i < lines; i += LZ4_LANES) {
    aligned[first_line + i] = ((__global const uint4*)input)[source / 16 + i];
  }
  if (lane == 0) used = 0;
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  uint at = 16 * first_line + source % 16;
  const uint end = at + block.source_bytes;
  bool valid = false;
#define LITERALS(out, at, count) move_literals(buffer, out, at, count)
#define MATCH(out, distance, length) repeat_match(buffer, out, distance, length)
#define FITS(out, at) ((out) + LZ4_SPILL <= (at))
#if LZ4_SHORT > 0
  __local ShortWork work;
  if (block.source_bytes <= LZ4_SHORT) {
    valid = decode_short(buffer, at, end, block.target_bytes, &work);
  } else
#endif
  {
    DECODE_SEQUENCES(buffer, at, end, block.target_bytes, LITERALS, MATCH, FITS, valid)
  }
#undef LITERALS
#undef MATCH
#undef FITS
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);

  const uint planes = planes_in_use(aligned, block.target_bytes, max(1U, block.target_bytes / max(1U, 8 * width)), &used);
  if (!valid) {
    report_bad_block(frame);
  } else if (width == 0) {
    for (uint i = lane; i < block.target_bytes; i += LZ4_LANES) target[i] = buffer[i];
  } else if (width == 1) {
    unshuffle_block(aligned, block.target_bytes, planes, 1, target);
  } else if (width == 2) {
    unshuffle_block(aligned, block.target_bytes, planes, 2, target);
  } else {
    unshuffle_block(aligned, block.target_bytes, planes, 4, target);
  }
}

INLINE void repeat_far_match(__global uchar* to, uint distance, uint length) {
  __global const uchar* from = to - distance;
  SYNC_LANES(CLK_GLOBAL_MEM_FENCE);
#pragma unroll 1
  for (uint i = get_local_id(0); i < length; i += LZ4_LANES) {
    to[i] = from[LZ4_LANES == 1 || i < distance ? i : i % distance];
  }
}

// Decodes into `planes`, which is laid out like `dense`; for plain LZ4 it is `dense`.
KERNEL(LZ4_LANES) lz4_large(__global const uchar* restrict input, __global FrameEntry* restrict table,
                            __global const Block* restrict blocks, __global uchar* planes, __global uchar* dense,
                            ulong stride, uint width) {
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const Block block = blocks[frame->first_piece + get_group_id(0)];
  if (is_small(block) || (block.source_bytes & STORED)) return;
  __global const uchar* source = input + frame->offset + block.source;
  const ulong target = get_group_id(1) * stride + block.target;
  planes += target;

  uint at = 0;
  bool valid = false;
#define LITERALS(out, at, count) \
  for (uint i = get_local_id(0); i < count; i += LZ4_LANES) planes[out + i] = source[at + i]
#define MATCH(out, distance, length) repeat_far_match(planes + out, distance, length)
#define FITS(out, at) true
  DECODE_SEQUENCES(source, at, block.source_bytes, block.target_bytes, LITERALS, MATCH, FITS, valid)
#undef LITERALS
#undef MATCH
#undef FITS
  SYNC_LANES(CLK_GLOBAL_MEM_FENCE);

  if (!valid) {
    report_bad_block(frame);
  } else if (width != 0) {
    unshuffle_global(planes, block.target_bytes, width, dense + target);
  }
}
