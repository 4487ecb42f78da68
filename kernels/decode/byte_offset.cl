// Byte-offset decoding of a whole batch, exact for any stream.
//
// A value takes 1, 3, 7 or 15 bytes, and the escape byte 0x80 can also occur inside one, so a stretch of
// bytes means nothing until one knows how many bytes to skip on entering it (0 to 14). Its *exit map* gives,
// for each of those, how many to skip on entering what follows: 15 nibbles of a ulong. Nearly every map is
// constant, and then what follows can be read without looking further back.
//
// A frame's stream is cut into tiles, one for a work-group, and a tile into chunks, one for a lane.
//   offset_maps     each tile's exit map, read backwards from its end until it is constant
//   offset_entries  each tile's entry (the bytes to skip), followed forwards from the constant maps
//   offset_count    each tile's number of pixels and sum of differences
//   offset_scan     their running totals in each frame, and the check of the number of pixels
//   offset_decode   the pixels; sums wrap around, and are cut to the pixel's width
// Streams start on a multiple of 16 bytes, and 32 bytes past the end of the last must be readable.

#define OFFSET_TILE (OFFSET_LANES * OFFSET_CHUNK)
#define EVERY_NIBBLE 0x111111111111111UL
#define IDENTITY_MAP 0xEDCBA9876543210UL

INLINE uint exit_of(ulong map, uint entry) { return (uint)(map >> (4 * entry)) & 15; }
INLINE bool is_constant(ulong map) { return map == (map & 15) * EVERY_NIBBLE; }

INLINE uint value_length(__global const uchar* at) {
  if (at[0] != 0x80) return 1;
  if (at[1] != 0 || at[2] != 0x80) return 3;
  return (at[3] | at[4] | at[5]) != 0 || at[6] != 0x80 ? 7 : 15;
}

// The low 32 bits of a difference are all that reach a pixel.
INLINE uint value_at(__global const uchar* at, uint length) {
  if (length == 1) return (char)at[0];
  if (length == 3) return (short)(at[1] | at[2] << 8);
  at += length / 2;
  return at[0] | at[1] << 8 | at[2] << 16 | (uint)at[3] << 24;
}

// Whether any of 16 bytes is 0x80.
INLINE bool has_escape(uint4 bytes) {
  const uint4 zero_if_escape = bytes ^ 0x80808080;
  const uint4 found = (zero_if_escape - 0x01010101) & bytes & 0x80808080;
  return (found.x | found.y | found.z | found.w) != 0;
}

// The exit map of the bytes from `first` up to `last`, both multiples of 16.
INLINE ulong exit_map(__global const uchar* stream, uint first, uint last) {
  ulong map = IDENTITY_MAP;
  for (uint end = last; end > first && !is_constant(map); end -= 16) {
    if (!has_escape(*(__global const uint4*)(stream + end - 16))) return exit_of(map, 0) * EVERY_NIBBLE;
    for (uint at = end; at-- > end - 16;) {
      map = (map << 4 | exit_of(map, value_length(stream + at) - 1)) & 15 * EVERY_NIBBLE;
    }
  }
  return map;
}

KERNEL(SCAN_LANES) offset_maps(__global const uchar* restrict input,
                               __global const FrameEntry* restrict table, __global ulong* restrict maps) {
  const FrameEntry frame = table[get_group_id(1)];
  const uint tile = get_global_id(0);
  if (tile + 1 >= frame.pieces) return;
  maps[frame.first_piece + tile] =
      exit_map(input + frame.offset, tile * OFFSET_TILE, (tile + 1) * OFFSET_TILE);
}

// `piece` is a tile or a chunk. If it is the first or follows a constant map, this sets its entry, and those
// of the following pieces up to the next constant map.
#define FOLLOW_MAPS(maps, entries, piece, pieces, first_entry)              \
  if (piece < pieces && (piece == 0 || is_constant(maps[piece - 1]))) {     \
    uint entry = piece == 0 ? first_entry : exit_of(maps[piece - 1], 0);    \
    entries[piece] = entry;                                                 \
    for (uint at = piece; at + 1 < pieces && !is_constant(maps[at]); ++at) { \
      entries[at + 1] = entry = exit_of(maps[at], entry);                   \
    }                                                                       \
  }

KERNEL(SCAN_LANES) offset_entries(__global const FrameEntry* restrict table,
                                  __global const ulong* restrict maps, __global uchar* restrict entries) {
  const FrameEntry frame = table[get_group_id(1)];
  const uint tile = get_global_id(0);
  maps += frame.first_piece;
  entries += frame.first_piece;
  FOLLOW_MAPS(maps, entries, tile, frame.pieces, 0)
}

// Where this lane's first value starts, and where its chunk ends. Every lane of the group must call it.
INLINE uint2 find_chunk(__global const uchar* stream, uint bytes, uint tile_entry, __local ulong* maps,
                        __local uchar* entries) {
  const uint lane = get_local_id(0);
  const uint first = get_group_id(0) * OFFSET_TILE + lane * OFFSET_CHUNK, last = first + OFFSET_CHUNK;
#if OFFSET_LANES > 1
  maps[lane] = last < bytes ? exit_map(stream, first, last) : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  FOLLOW_MAPS(maps, entries, lane, OFFSET_LANES, tile_entry)
  barrier(CLK_LOCAL_MEM_FENCE);
  tile_entry = entries[lane];
#endif
  return (uint2)(first + tile_entry, min(last, bytes));
}

// Whether the 16 bytes from `at` are aligned, inside the chunk, and all one-byte values. If so, `differences`
// has them.
INLINE bool load_plain(__global const uchar* stream, uint at, uint last, int16* differences) {
  if (at % 16 != 0 || at + 16 > last) return false;
  const uint4 bytes = *(__global const uint4*)(stream + at);
  *differences = convert_int16(as_char16(bytes));
  return !has_escape(bytes);
}

// The number of values in a chunk, their sum, and where the last one ends.
INLINE uint3 count_chunk(__global const uchar* stream, uint2 chunk) {
  uint at = chunk.x, count = 0, sum = 0;
  int16 differences, sums = 0;
  while (at < chunk.y) {
    if (load_plain(stream, at, chunk.y, &differences)) {
      sums += differences;
      count += 16;
      at += 16;
    } else {
      const uint length = value_length(stream + at);
      sum += value_at(stream + at, length);
      count += 1;
      at += length;
    }
  }
  const int8 eight = sums.lo + sums.hi;
  const int4 four = eight.lo + eight.hi;
  return (uint3)(count, sum + four.x + four.y + four.z + four.w, at);
}

KERNEL(OFFSET_LANES) offset_count(__global const uchar* restrict input, __global FrameEntry* restrict table,
                                  __global const uchar* restrict tile_entries, __global uint* restrict counts,
                                  __global uint* restrict sums) {
  __local ulong maps[OFFSET_LANES];
  __local uchar entries[OFFSET_LANES];
  __local uint scratch[OFFSET_LANES];
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const uint tile = frame->first_piece + get_group_id(0), bytes = frame->bytes;
  __global const uchar* stream = input + frame->offset;

  const uint3 mine = count_chunk(stream, find_chunk(stream, bytes, tile_entries[tile], maps, entries));
  if (mine.x > 0 && mine.z > bytes) frame->fault = CUT_VALUE;
  uint count, sum;
  scan_lanes(mine.x, scratch, OFFSET_LANES, &count);
  scan_lanes(mine.y, scratch, OFFSET_LANES, &sum);
  if (get_local_id(0) == 0) {
    counts[tile] = count;
    sums[tile] = sum;
  }
}

KERNEL(SCAN_LANES) offset_scan(__global FrameEntry* restrict table, __global uint* restrict counts,
                               __global uint* restrict sums, uint pixels) {
  __local uint scratch[SCAN_LANES];
  __global FrameEntry* frame = table + get_group_id(1);
  const uint found = scan_array(counts + frame->first_piece, frame->pieces, scratch);
  scan_array(sums + frame->first_piece, frame->pieces, scratch);
  if (get_local_id(0) == 0 && frame->fault == NO_FAULT && found != pixels) {
    frame->fault = WRONG_COUNT;
    frame->detail = found;
  }
}

// Lanes put their pixels into local memory, with a gap after each 32 against bank conflicts, and then store
// them side by side. A group of one lane stores them directly.
#if OFFSET_LANES > 1
#define STAGED(pixel) staged[(pixel) + (pixel) / 32]
#define PUT_PIXEL(pixel, value) STAGED(pixel) = (value)
#else
#define PUT_PIXEL(pixel, value) store_pixel(out, pixel, value, width)
#endif

INLINE void store_pixel(__global uchar* frame, uint pixel, uint value, uint width) {
  if (width == 4) ((__global uint*)frame)[pixel] = value;
  if (width == 2) ((__global ushort*)frame)[pixel] = value;
  if (width == 1) frame[pixel] = value;
}

INLINE uint16 running_sums(uint16 v) {
  v += (uint16)(0U, v.s0, v.s12, v.s3456, v.s789abcde);
  v += (uint16)((uint2)0, v.s01, v.s2345, v.s6789abcd);
  v += (uint16)((uint4)0, v.s0123, v.s456789ab);
  return v + (uint16)((uint8)0, v.lo);
}

KERNEL(OFFSET_LANES) offset_decode(__global const uchar* restrict input,
                                   __global const FrameEntry* restrict table,
                                   __global const uchar* restrict tile_entries,
                                   __global const uint* restrict counts, __global const uint* restrict sums,
                                   __global uchar* restrict dense, ulong stride, uint width) {
  __local ulong maps[OFFSET_LANES];
  __local uchar entries[OFFSET_LANES];
  const FrameEntry frame = table[get_group_id(1)];
  if (get_group_id(0) >= frame.pieces || frame.fault != NO_FAULT) return;
  const uint tile = frame.first_piece + get_group_id(0);
  __global const uchar* stream = input + frame.offset;
  __global uchar* out = dense + get_group_id(1) * stride + counts[tile] * width;

  const uint2 chunk = find_chunk(stream, frame.bytes, tile_entries[tile], maps, entries);
  uint pixel = 0, value = sums[tile];
#if OFFSET_LANES > 1
  __local uint scratch[OFFSET_LANES];
  __local uint staged[OFFSET_TILE + OFFSET_TILE / 32];
  const uint3 mine = count_chunk(stream, chunk);
  uint pixels, sum;
  pixel = scan_lanes(mine.x, scratch, OFFSET_LANES, &pixels);
  value += scan_lanes(mine.y, scratch, OFFSET_LANES, &sum);
#endif

  int16 differences;
  for (uint at = chunk.x; at < chunk.y;) {
    if (load_plain(stream, at, chunk.y, &differences)) {
      const uint16 values = running_sums(as_uint16(differences)) + value;
      if (OFFSET_LANES == 1 && width == 4) {
        vstore16(values, 0, (__global uint*)out + pixel);
      } else {
        uint each[16];
        vstore16(values, 0, each);
#pragma unroll
        for (uint i = 0; i < 16; ++i) PUT_PIXEL(pixel + i, each[i]);
      }
      value = values.sf;
      pixel += 16;
      at += 16;
    } else {
      const uint length = value_length(stream + at);
      value += value_at(stream + at, length);
      PUT_PIXEL(pixel, value);
      pixel += 1;
      at += length;
    }
  }

#if OFFSET_LANES > 1
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = get_local_id(0); i < pixels; i += OFFSET_LANES) store_pixel(out, i, STAGED(i), width);
#endif
}
