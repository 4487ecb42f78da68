// Decoding of one LZ4 block by a work-group. A *sequence* is some literals and then a match.

#define LZ4_SPILL 32  // a copy may write this much past its end
#define LZ4_MARGIN (LZ4_BLOCK / 255 + 32 + LZ4_SPILL)
// Compressed blocks of up to this many bytes are decoded by lz4_short.cl; 0 turns that off.
#define LZ4_SHORT (LZ4_LANES > 1 && LZ4_BLOCK >= 2048 && LZ4_BLOCK <= 32768 ? 512 : 0)
#define LZ4_BUFFER ((LZ4_BLOCK + (LZ4_SHORT > LZ4_MARGIN ? LZ4_SHORT : LZ4_MARGIN) + 47) / 16 * 16)

// Adds the extension bytes of an LZ4 length. If they run past `end`, the length is too large for any block.
#define EXTEND_LENGTH(length, bytes, at, end)             \
  if (length == 15) {                                     \
    uint more;                                            \
    do {                                                  \
      more = at < end ? bytes[at++] : 0x40000000;         \
      length += more;                                     \
    } while (more == 255 && length < 0x40000000);         \
  }

// Decodes bytes[at .. end) into `size` bytes, through copy_literals(out, at, n) and copy_match(out, distance,
// n); `fits(out, at)` says whether output may reach `out` while `at` is still to be read. Sets `valid`. PoCL
// miscompiles barriers in a loop with several exits, so this one has a single exit, and a copy that must not
// happen gets a length of 0.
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
#define RECIPROCAL(number) native_recip(number)  // accurate to the last bit on NVIDIA
#else
#define RECIPROCAL(number) (1.0f / (number))
#endif

// `number` modulo `period`, given its reciprocal; exact for the sizes of a block, and far cheaper than `%`.
INLINE uint wrapped(uint number, uint period, float reciprocal) {
  return number - period * (uint)(((float)number + 0.5f) * reciprocal);
}

// A match repeats the `distance` bytes before it. The first LZ4_LANES bytes are copied one by one. The rest
// is copied in aligned words, all read from the original `distance` bytes; a read may run a few bytes past
// those, into what was copied first.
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
    for (uint line = (first + 3) / 4 + lane; 4 * line < end; line += LZ4_LANES)
      ((__local uint4*)buffer)[line] = word;
    return;
  }
  if (distance % 16 == 0) {  // as when one plane repeats the last
    __local uint4* lines = (__local uint4*)buffer;
#pragma unroll 1
    for (uint line = first / 4 + lane; 4 * line < end; line += LZ4_LANES) {
      lines[line] = lines[(from + wrapped(16 * line - out, distance, reciprocal)) / 16];
    }
    return;
  }
#pragma unroll 1
  for (uint word = first + lane; word < end; word += LZ4_LANES) {
    const uint source = from + wrapped(4 * word - out, distance, reciprocal);
    words[word] = upsample(words[source / 4 + 1], words[source / 4]) >> (source % 4 * 8);
  }
}

#endif
