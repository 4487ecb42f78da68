// LZ4 and bitshuffle-LZ4 decoding: a work-group for each block of each frame.
//
// The host has found the blocks (proto/codecs/blocks.hpp) and checked that they lie inside their frame. All
// lanes parse the same sequence and share its copies. Every length and distance is checked before use, so a
// corrupt block touches nothing outside itself and only marks its frame.
//   lz4_small  blocks of up to LZ4_BLOCK bytes, in local memory. The block is put at the end of the buffer and
//              decoded in place, towards it: with LZ4_MARGIN to spare, no valid stream overtakes itself.
//   lz4_large  any others, in global memory.
// A shuffled block of n pixels is a plane of n / 8 bytes for each bit of the pixel.

typedef struct {
  uint source, source_bytes;  // the top bit of source_bytes: stored as it is
  uint target, target_bytes;
} Block;

#define STORED 0x80000000U
#define LZ4_SPILL 32  // a copy may write this much past its end
#define LZ4_MARGIN (LZ4_BLOCK / 255 + 32 + LZ4_SPILL)
#define LZ4_BUFFER ((LZ4_BLOCK + LZ4_MARGIN + 47) / 16 * 16)

#if LZ4_LANES == 1
#define SYNC_LANES(fence)
#elif LZ4_LANES == 32 && defined(__NV_CL_C_VERSION)
#define SYNC_LANES(fence) asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#else
#define SYNC_LANES(fence) barrier(fence)
#endif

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

// `number` modulo `period`, given its reciprocal; exact for the sizes of a block, and far cheaper than `%`.
INLINE uint wrapped(uint number, uint period, float reciprocal) {
  return number - period * (uint)(((float)number + 0.5f) * reciprocal);
}

// A match repeats the `distance` bytes before it. Its head is copied byte by byte; the rest in aligned
// words, each read from the first period, which the head has continued by the few bytes that this needs.
INLINE void repeat_match(__local uchar* buffer, uint out, uint distance, uint length) {
  const uint lane = get_local_id(0), from = out - distance;
  const float reciprocal = 1.0f / (float)distance;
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

#endif

// Transposes a matrix of 8 x 8 bits, a row in each byte.
INLINE ulong transpose_bits(ulong bits) {
  ulong swap = (bits ^ bits >> 7) & 0x00AA00AA00AA00AAUL;
  bits ^= swap ^ swap << 7;
  swap = (bits ^ bits >> 14) & 0x0000CCCC0000CCCCUL;
  bits ^= swap ^ swap << 14;
  swap = (bits ^ bits >> 28) & 0x00000000F0F0F0F0UL;
  return bits ^ swap ^ swap << 28;
}

// Defines `name`, which unshuffles a block in the address space `space`, eight pixels to a lane at a time.
#define DEFINE_UNSHUFFLE(name, space)                                                                     \
  INLINE uchar8 name##_byte(space const uchar* planes, uint plane_bytes) {                                \
    ulong bits = 0;                                                                                       \
    _Pragma("unroll") for (uint bit = 0; bit < 8; ++bit) bits |= (ulong)planes[bit * plane_bytes] << 8 * bit; \
    return as_uchar8(bits == 0 ? 0 : transpose_bits(bits));                                               \
  }                                                                                                       \
  INLINE void name(space const uchar* planes, uint bytes, uint width, __global uchar* restrict out) {     \
    const uint plane_bytes = bytes / (8 * width), eighth = 8 * plane_bytes;                               \
    for (uint i = get_local_id(0); i < plane_bytes; i += LZ4_LANES) {                                     \
      const uchar8 first = name##_byte(planes + i, plane_bytes);                                          \
      if (width == 1) {                                                                                   \
        ((__global uchar8*)out)[i] = first;                                                               \
        continue;                                                                                         \
      }                                                                                                   \
      const ushort8 low = upsample(name##_byte(planes + eighth + i, plane_bytes), first);                 \
      if (width == 2) {                                                                                   \
        ((__global uint4*)out)[i] = as_uint4(low);                                                        \
        continue;                                                                                         \
      }                                                                                                   \
      const ushort8 high = upsample(name##_byte(planes + 3 * eighth + i, plane_bytes),                    \
                                    name##_byte(planes + 2 * eighth + i, plane_bytes));                   \
      ((__global uint8*)out)[i] = upsample(high, low);                                                    \
    }                                                                                                     \
  }
DEFINE_UNSHUFFLE(unshuffle_local, __local)
DEFINE_UNSHUFFLE(unshuffle_global, __global)

// The number of planes up to the last that holds a one, or a few more. Faint frames have only their first few.
INLINE uint planes_in_use(__local const uint4* lines, uint bytes, uint plane_bytes, __local uint* shared) {
  uint used = 0;
#pragma unroll 4
  for (uint i = get_local_id(0); 16 * i < bytes; i += LZ4_LANES) {
    const uint4 line = lines[i];
    used = (line.x | line.y | line.z | line.w) != 0 ? 16 * i + 16 : used;
  }
#if LZ4_LANES > 1
  atomic_max(shared, used);
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  used = *shared;
#endif
  return (used + plane_bytes - 1) / plane_bytes;
}

// Unshuffles a block whose pixels are all below 16: a product spreads the bits of a nibble over a word's bytes.
INLINE void unshuffle_faint(__local const uchar* planes, uint plane_bytes, uint width, __global uchar* restrict out) {
#pragma unroll 2
  for (uint i = get_local_id(0); i < plane_bytes; i += LZ4_LANES) {
    uint2 words = 0;
#pragma unroll
    for (uint bit = 0; bit < 4; ++bit) {
      const uint byte = planes[bit * plane_bytes + i];
      words |= (uint2)(byte & 15, byte >> 4) * (0x204081U << bit) & 0x01010101U << bit;
    }
    if (width == 1) ((__global uint2*)out)[i] = words;
    if (width == 2) ((__global uint4*)out)[i] = as_uint4(convert_ushort8(as_uchar8(words)));
    if (width == 4) ((__global uint8*)out)[i] = convert_uint8(as_uchar8(words));
  }
}

INLINE void unshuffle_block(__local const uint4* lines, uint bytes, uint planes, uint width,
                            __global uchar* restrict out) {
  if (planes <= 4) {
    unshuffle_faint((__local const uchar*)lines, bytes / (8 * width), width, out);
  } else {
    unshuffle_local((__local const uchar*)lines, bytes, width, out);
  }
}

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
  DECODE_SEQUENCES(buffer, at, end, block.target_bytes, LITERALS, MATCH, FITS, valid)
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
