// Undoes the bitshuffle of a block, for a work-group of LZ4_LANES. A shuffled block of n pixels is a plane of n / 8
// bytes for each bit of the pixel.

#if LZ4_LANES == 1
#define SYNC_LANES(fence)
#elif LZ4_LANES == 32 && defined(__NV_CL_C_VERSION)
#define SYNC_LANES(fence) asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")
#else
#define SYNC_LANES(fence) barrier(fence)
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
