// Finds the lit pixels in the bit planes of a decoded block, for a work-group of LZ4_LANES.
//
// A block of n pixels has a plane of n / 8 bytes for each bit of a pixel. A *tile* is up to 16 bytes of each
// plane for each lane, in local memory. The OR of a lane's bytes, masked with `usable`, has a bit for each of
// its 128 pixels that is lit. Only those pixels are ever put together from the planes.

typedef struct {
  __global const uchar* far;  // the planes, if they are not in local memory
  uint count, bytes;          // of the planes, and in each
  uint first_pixel;
} Planes;

typedef struct {
  __local const uchar* start;
  uint planes, pitch;
  uint bytes;  // in each plane
  uint first_pixel;
} Tile;

// The most bytes of each plane in a tile. A whole tile fits the decoder's buffer.
INLINE uint tile_bytes(Planes planes) { return 16 * min((uint)LZ4_LANES, LZ4_BLOCK / 16 / planes.count); }

// Makes planes of one byte from the last pixels of a frame, which are fewer than eight and not encoded.
INLINE void shuffle_stored(__global const uchar* pixels, uint bytes, uint width, __local uchar* buffer) {
  for (uint plane = get_local_id(0); plane < 8 * width; plane += LZ4_LANES) {
    uint byte = 0;
#pragma unroll 1
    for (uint i = 0; i * width < bytes; ++i) byte |= (pixels[i * width + plane / 8] >> plane % 8 & 1) << i;
    buffer[plane] = byte;
  }
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
}

// The tile that starts at the byte `at` of each plane. `buffer` holds the planes, or else gets the tile.
INLINE Tile tile_at(Planes planes, uint at, __local uchar* buffer) {
  const uint most = tile_bytes(planes);
  Tile tile = {buffer, planes.count, most, min(most, planes.bytes - at), planes.first_pixel + 8 * at};
  if (planes.far == 0) {
    tile.start += at;
    tile.pitch = planes.bytes;
    return tile;
  }
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
  for (uint i = get_local_id(0); i < tile.bytes; i += LZ4_LANES) {
#pragma unroll 8
    for (uint plane = 0; plane < planes.count; ++plane)
      buffer[plane * most + i] = planes.far[plane * planes.bytes + at + i];
  }
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  return tile;
}

// A bit for each of this lane's pixels that is usable and not zero.
INLINE uint4 lit_in_tile(Tile tile, __global const uchar* restrict usable) {
  const uint at = 16 * get_local_id(0);
  if (at >= tile.bytes) return 0;
  __local const uchar* own = tile.start + at;
  usable += tile.first_pixel / 8 + at;
  if ((tile.pitch | tile.bytes | tile.first_pixel / 8) % 16 == 0) {
    const uint4 mask = *(__global const uint4*)usable;
    uint4 lit = 0;
#pragma unroll 1
    for (uint first = 0; first < tile.planes; first += 8) {
#pragma unroll
      for (uint i = 0; i < 8; ++i) lit |= *(__local const uint4*)(own + (first + i) * tile.pitch);
    }
    return lit & mask;
  }
  ulong low = 0, high = 0;
#pragma unroll 1
  for (uint i = 0; i < min(16U, tile.bytes - at); ++i) {
    uint byte = 0;
#pragma unroll 8
    for (uint plane = 0; plane < tile.planes; ++plane) byte |= own[plane * tile.pitch + i];
    const ulong shifted = (ulong)(byte & usable[i]) << i % 8 * 8;
    low |= i < 8 ? shifted : 0;
    high |= i < 8 ? 0 : shifted;
  }
  return (uint4)((uint)low, (uint)(low >> 32), (uint)high, (uint)(high >> 32));
}

INLINE uint count_bits(uint4 words) {
  return popcount(words.x) + popcount(words.y) + popcount(words.z) + popcount(words.w);
}

// A pixel of the tile, as `load_pixel` gives it.
INLINE uint pixel_in_tile(Tile tile, uint index, uint dtype) {
  __local const uchar* column = tile.start + index / 8;
  uint bits = 0;
#pragma unroll 1
  for (uint first = 0; first < tile.planes; first += 8) {
    uint byte = 0;
#pragma unroll
    for (uint i = 0; i < 8; ++i) byte |= (column[(first + i) * tile.pitch] & 1U << index % 8) << i;
    bits |= byte >> index % 8 << first;
  }
  return dtype == INT8 ? (uint)(char)bits : dtype == INT16 ? (uint)(short)bits : bits;
}
