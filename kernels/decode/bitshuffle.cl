// Undoes the bitshuffle of a block, for a work-group of LZ4_LANES. A shuffled block of n pixels is a plane of
// n / 8 bytes for each bit of the pixel. Three bytes past the last plane must be readable.

#if LZ4_LANES == 1
#define SYNC_LANES(fence)
#elif LZ4_LANES == 32 && defined(__NV_CL_C_VERSION)
#define SYNC_LANES(fence) asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#else
#define SYNC_LANES(fence) barrier(fence)
#endif

// Blocks of this many bytes get their own code, in which every address is a constant.
#define USUAL_BLOCK 8192

// Transposes the four matrices of 8 x 8 bits that eight words hold side by side.
INLINE void transpose_bits(uint* rows) {
#pragma unroll
  for (uint step = 1; step < 8; step *= 2) {
    const uint upper = step == 1 ? 0xAAAAAAAA : step == 2 ? 0xCCCCCCCC : 0xF0F0F0F0;
#pragma unroll
    for (uint i = 0; i < 8; ++i) {
      if (i & step) continue;
      const uint first = rows[i], second = rows[i + step];
      rows[i] = first & ~upper | second << step & upper;
      rows[i + step] = first >> step & ~upper | second & upper;
    }
  }
}

// Picks four of the eight bytes of two words. Each nibble of `choice` is the index of one.
INLINE uint pick_bytes(uint low, uint high, uint choice) {
  uint word = 0;
#ifdef __NV_CL_C_VERSION
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(choice));
#else
#pragma unroll
  for (uint i = 0; i < 4; ++i)
    word |= ((choice >> 4 * i & 4 ? high : low) >> 8 * (choice >> 4 * i & 3) & 255) << 8 * i;
#endif
  return word;
}

INLINE uint4 transpose_bytes(uint a, uint b, uint c, uint d) {
  const uint ab_low = pick_bytes(a, b, 0x5140), ab_high = pick_bytes(a, b, 0x7362);
  const uint cd_low = pick_bytes(c, d, 0x5140), cd_high = pick_bytes(c, d, 0x7362);
  return (uint4)(pick_bytes(ab_low, cd_low, 0x5410), pick_bytes(ab_low, cd_low, 0x7632),
                 pick_bytes(ab_high, cd_high, 0x5410), pick_bytes(ab_high, cd_high, 0x7632));
}

// A *column* is one byte from each plane, and decodes to eight pixels. `planes` has a word for each plane,
// with a byte from each of the four `columns`. Columns at or past `end` are not stored.
INLINE void store_columns(uint* planes, uint4 columns, uint end, uint width, __global uchar* restrict out) {
  uint bytes[32], words[4][8], each[4];
#pragma unroll
  for (uint byte = 0; byte < 4; ++byte) {
    // The loop has a literal bound, so that every compiler keeps the arrays in registers.
    if (byte >= width) continue;
    uint* rows = planes + 8 * byte;
    if ((rows[0] | rows[1] | rows[2] | rows[3] | rows[4] | rows[5] | rows[6] | rows[7]) != 0)
      transpose_bits(rows);
#pragma unroll
    for (uint pixel = 0; pixel < 8; ++pixel) bytes[pixel * width + byte] = rows[pixel];
  }
#pragma unroll
  for (uint i = 0; i < 8; ++i) {
    if (i >= 2 * width) continue;
    const uint4 word = transpose_bytes(bytes[4 * i], bytes[4 * i + 1], bytes[4 * i + 2], bytes[4 * i + 3]);
    words[0][i] = word.x, words[1][i] = word.y, words[2][i] = word.z, words[3][i] = word.w;
  }
  each[0] = columns.x, each[1] = columns.y, each[2] = columns.z, each[3] = columns.w;
#pragma unroll
  for (uint i = 0; i < 4; ++i) {
    const uint* own = words[i];
    if (each[i] >= end) continue;
    if (width == 1) ((__global uint2*)out)[each[i]] = (uint2)(own[0], own[1]);
    if (width >= 2) ((__global uint4*)out)[each[i] * (width / 2)] = (uint4)(own[0], own[1], own[2], own[3]);
    if (width == 4) ((__global uint4*)out)[each[i] * 2 + 1] = (uint4)(own[4], own[5], own[6], own[7]);
  }
}

// Defines `name`, which unshuffles a block in the address space `space`. A lane takes four columns at a time,
// a group's width apart, so that adjacent lanes store to adjacent lines. Both arguments of min are vectors,
// since Oclgrind gets min(vector, scalar) wrong.
#define DEFINE_UNSHUFFLE(name, space)                                                                        \
  INLINE void name##_of(space const uchar* block, uint bytes, uint width, __global uchar* restrict out) {    \
    const uint end = bytes / (8 * width);                                                                    \
    _Pragma("unroll 1") for (uint first = get_local_id(0); first < end; first += 4 * LZ4_LANES) {            \
      const uint4 columns = first + (uint4)(0, 1, 2, 3) * LZ4_LANES;                                         \
      const uint4 at = end % (4 * LZ4_LANES) == 0 ? columns : min(columns, (uint4)(end - 1));                \
      uint planes[32];                                                                                       \
      _Pragma("unroll") for (uint i = 0; i < 32; ++i) {                                                      \
        if (i >= 8 * width) continue;                                                                        \
        space const uchar* plane = block + i * end;                                                          \
        planes[i] = LZ4_LANES == 1 ? as_uint(vload4(0, plane + first))                                       \
                                   : plane[at.x] | plane[at.y] << 8 | plane[at.z] << 16 | plane[at.w] << 24; \
      }                                                                                                      \
      store_columns(planes, columns, end, width, out);                                                       \
    }                                                                                                        \
  }                                                                                                          \
  INLINE void name(space const uchar* block, uint bytes, uint width, __global uchar* restrict out) {         \
    if (width == 1) name##_of(block, bytes, 1, out);                                                         \
    if (width == 2) bytes == USUAL_BLOCK ? name##_of(block, USUAL_BLOCK, 2, out)                             \
                                         : name##_of(block, bytes, 2, out);                                  \
    if (width == 4) bytes == USUAL_BLOCK ? name##_of(block, USUAL_BLOCK, 4, out)                             \
                                         : name##_of(block, bytes, 4, out);                                  \
  }
DEFINE_UNSHUFFLE(unshuffle_local, __local)
DEFINE_UNSHUFFLE(unshuffle_global, __global)
