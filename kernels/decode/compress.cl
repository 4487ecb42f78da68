// Byte-offset compression of a batch of integer frames, byte for byte as fabio writes it.
//
// A value's length depends only on its pixel and the one before, so a tile of pixels can be written as soon
// as the lengths of those before it are known.
//   compress_count  each tile's number of bytes
//   compress_scan   their running totals in each frame, and the frame's length
//   compress_write  the bytes, to the offset that the host has then given each frame

// Differences of 32-bit pixels wrap around.
INLINE int difference_at(__global const uchar* restrict frame, uint pixel, uint dtype) {
  return load_pixel(frame, pixel, dtype) - (pixel == 0 ? 0 : load_pixel(frame, pixel - 1, dtype));
}

INLINE uint length_of(int difference) {
  const uint size = difference < 0 ? -(uint)difference : difference;
  return size < 0x80 ? 1 : size < 0x8000 ? 3 : size < 0x80000000U ? 7 : 15;
}

INLINE uint2 pixels_of_lane(uint pixels) {
  const uint first = get_global_id(0) * OFFSET_CHUNK;
  return (uint2)(first, min(pixels, first + OFFSET_CHUNK));
}

INLINE uint bytes_of_lane(__global const uchar* restrict frame, uint2 range, uint dtype) {
  uint bytes = 0;
  for (uint pixel = range.x; pixel < range.y; ++pixel) bytes += length_of(difference_at(frame, pixel, dtype));
  return bytes;
}

KERNEL(OFFSET_LANES) compress_count(__global const uchar* restrict dense, ulong stride, uint dtype,
                                    uint pixels, __global uint* restrict tile_bytes) {
  __local uint scratch[OFFSET_LANES];
  const size_t frame = get_group_id(1);
  uint total;
  scan_lanes(bytes_of_lane(dense + frame * stride, pixels_of_lane(pixels), dtype), scratch, OFFSET_LANES,
             &total);
  if (get_local_id(0) == 0) tile_bytes[frame * get_num_groups(0) + get_group_id(0)] = total;
}

KERNEL(SCAN_LANES) compress_scan(__global uint* restrict tile_bytes, uint tiles,
                                 __global uint* restrict lengths) {
  __local uint scratch[SCAN_LANES];
  const size_t frame = get_group_id(1);
  const uint bytes = scan_array(tile_bytes + frame * tiles, tiles, scratch);
  if (get_local_id(0) == 0) lengths[frame] = bytes;
}

KERNEL(OFFSET_LANES) compress_write(__global const uchar* restrict dense, ulong stride, uint dtype,
                                    uint pixels, __global const uint* restrict tile_bytes,
                                    __global const ulong* restrict offsets, __global uchar* restrict out) {
  __local uint scratch[OFFSET_LANES];
  const size_t frame = get_group_id(1);
  const uint2 range = pixels_of_lane(pixels);
  dense += frame * stride;
  uint total;
  out += offsets[frame] + tile_bytes[frame * get_num_groups(0) + get_group_id(0)];
  out += scan_lanes(bytes_of_lane(dense, range, dtype), scratch, OFFSET_LANES, &total);
  for (uint pixel = range.x; pixel < range.y; ++pixel) {
    const long difference = difference_at(dense, pixel, dtype);
    const uint width = (length_of(difference) + 1) / 2;
    // Each narrower field holds its most negative number, which says that a wider one follows.
    for (uint field = 1; field < width; field *= 2) {
      for (uint i = 1; i <= field; ++i) *out++ = i == field ? 0x80 : 0;
    }
    for (uint i = 0; i < width; ++i) *out++ = difference >> 8 * i;
  }
}
