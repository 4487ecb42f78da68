// Finds the events of a batch and lists them, ordered by frame and then by pixel.
//
// The *bitmap* has a bit for each pixel, set for an event, in words of 32. A tile is EVENT_LANES *
// EVENT_WORDS words of one frame.
//   event_marks    reads the frames, once; stores the bitmap and each tile's number of events
//   event_peaks    if asked for, clears the bits of pixels that are not above the cut of their bin
//   event_scan     the running totals of each frame's tiles, and the frame's own number
//   event_offsets  the running totals of the frames, leaving out those with too many events
//   event_scatter  stores the events whose place in the batch's list lies in a window, so that a list of any
//                  length can be downloaded in parts
// Frames are padded to whole words; `usable` has a bit for each pixel outside the mask, and none for padding.

#define EVENT_TILE (EVENT_LANES * EVENT_WORDS)

// For a CPU: compares 16 bytes as a vector, then gathers a bit from each of eight with one multiplication.
INLINE uint flags_of_bytes(uchar16 bytes, PixelRule rule) {
  const ulong2 kept = as_ulong2(bytes - (uchar)rule.lowest <= (uchar)rule.span) & 0x8040201008040201UL;
  const ulong2 gathered = kept * 0x0101010101010101UL >> 56;
  return rule.lowest > 255 ? 0 : gathered.x | gathered.y << 8;
}

// Returns the bitmap's word for 32 pixels. `rule` keeps only values at or above the threshold, which is
// positive.
INLINE uint flags_of(__global const uchar* restrict pixels, PixelRule rule, uint dtype) {
  if (EVENT_LANES == 1 && dtype < UINT16) {
    return flags_of_bytes(((__global const uchar16*)pixels)[0], rule) |
           flags_of_bytes(((__global const uchar16*)pixels)[1], rule) << 16;
  }
  union {
    uint4 lines[8];
    uchar bytes[32];
    ushort shorts[32];
    uint words[32];
  } loaded;
  uint4 any_set = 0;
#pragma unroll
  for (uint i = 0; i < 2 * width_of(dtype); ++i)
    any_set |= loaded.lines[i] = ((__global const uint4*)pixels)[i];
  if ((any_set.x | any_set.y | any_set.z | any_set.w) == 0) return 0;

  uint flags = 0;
#pragma unroll
  for (uint i = 0; i < 32; ++i) {
    // A negative value is not sign-extended here, but falls above the range all the same.
    const uint bits = dtype < UINT16 ? loaded.bytes[i] : dtype < UINT32 ? loaded.shorts[i] : loaded.words[i];
    flags |= (dtype == FLOAT32 ? FLOAT_IN_RANGE(as_float(bits), rule) : INTEGER_IN_RANGE(bits, rule))
                 ? 1U << i
                 : 0;
  }
  return flags;
}

INLINE uint lowest_bit(uint word) { return 31 - clz(word & -word); }

INLINE uint without_dummies(uint flags, __global const uchar* restrict pixels, PixelRule rule, uint dtype) {
  for (uint rest = flags; rest != 0; rest &= rest - 1) {
    const uint bits = load_pixel(pixels, lowest_bit(rest), dtype);
    if (!(dtype == FLOAT32 ? FLOAT_NO_DUMMY(as_float(bits), rule) : INTEGER_NO_DUMMY(bits, rule))) {
      flags ^= rest & -rest;
    }
  }
  return flags;
}

INLINE uint flag_tile(__global const uchar* restrict frame, __global const uint* restrict usable, uint words,
                      PixelRule rule, uint dtype, bool has_dummy, __global uint* restrict bitmap) {
  uint events = 0;
  const uint end = min(words, ((uint)get_group_id(0) + 1) * EVENT_TILE);
  for (uint word = get_group_id(0) * EVENT_TILE + get_local_id(0); word < end; word += EVENT_LANES) {
    __global const uchar* pixels = frame + word * 32 * width_of(dtype);
    uint flags = usable[word] & flags_of(pixels, rule, dtype);
    if (has_dummy) flags = without_dummies(flags, pixels, rule, dtype);
    bitmap[word] = flags;
    events += popcount(flags);
  }
  return events;
}

KERNEL(EVENT_LANES) event_marks(__global const uchar* restrict dense, ulong stride, uint dtype,
                                PixelRule rule, uint has_dummy, __global const uint* restrict usable,
                                uint words, __global uint* restrict bitmap,
                                __global uint* restrict tile_events) {
  __local uint scratch[EVENT_LANES];
  const size_t frame = get_group_id(1);
  uint mine = 0, total;
  FOR_TYPE(dtype, mine = flag_tile(dense + frame * stride, usable, words, rule, TYPE, has_dummy,
                                   bitmap + frame * words))
  scan_lanes(mine, scratch, EVENT_LANES, &total);
  if (get_local_id(0) == 0) tile_events[frame * get_num_groups(0) + get_group_id(0)] = total;
}

// `bin_of_pixel` is `bins` for a pixel that is in no bin.
KERNEL(EVENT_LANES) event_peaks(__global const uchar* restrict dense, ulong stride, uint dtype,
                                PixelRule rule, __global const float* restrict dark,
                                __global const float* restrict normalization,
                                __global const uint* restrict bin_of_pixel,
                                __global const float* restrict cuts, uint bins, uint words,
                                __global uint* restrict bitmap, __global uint* restrict tile_events) {
  __local uint scratch[EVENT_LANES];
  const size_t frame = get_group_id(1);
  uint mine = 0, total;
  const uint end = min(words, ((uint)get_group_id(0) + 1) * EVENT_TILE);
  for (uint word = get_group_id(0) * EVENT_TILE + get_local_id(0); word < end; word += EVENT_LANES) {
    uint flags = bitmap[frame * words + word];
    for (uint rest = flags; rest != 0; rest &= rest - 1) {
      const uint pixel = word * 32 + lowest_bit(rest), bin = bin_of_pixel[pixel];
      const float raw = valid_value(load_pixel(dense + frame * stride, pixel, dtype), rule, dtype);
      const float intensity = (raw - (dark != 0 ? dark[pixel] : 0)) / normalization[pixel];
      if (bin >= bins || !(intensity > cuts[frame * bins + bin])) flags ^= rest & -rest;
    }
    bitmap[frame * words + word] = flags;
    mine += popcount(flags);
  }
  scan_lanes(mine, scratch, EVENT_LANES, &total);
  if (get_local_id(0) == 0) tile_events[frame * get_num_groups(0) + get_group_id(0)] = total;
}

KERNEL(SCAN_LANES) event_scan(__global FrameEntry* restrict table, __global uint* restrict tile_events,
                              uint tiles) {
  __local uint scratch[SCAN_LANES];
  const size_t frame = get_group_id(1);
  const uint events = scan_array(tile_events + frame * tiles, tiles, scratch);
  if (get_local_id(0) == 0) table[frame].events = table[frame].fault == NO_FAULT ? events : 0;
}

// One work-group. `offsets` gets one number more than there are frames; a batch has fewer than 2^32 pixels.
KERNEL(SCAN_LANES) event_offsets(__global const FrameEntry* restrict table, uint frames, uint most_events,
                                 __global uint* restrict offsets) {
  __local uint scratch[SCAN_LANES];
  for (uint frame = get_local_id(0); frame <= frames; frame += SCAN_LANES) {
    offsets[frame] = frame < frames && table[frame].events <= most_events ? table[frame].events : 0;
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
  scan_array(offsets, frames + 1, scratch);
}

// The grid is (tiles, frames from `first_frame`). Here a lane takes adjacent words, to keep the order.
KERNEL(EVENT_LANES) event_scatter(__global const uchar* restrict dense, ulong stride, uint dtype,
                                  uint first_frame, __global const uint* restrict bitmap, uint words,
                                  __global const uint* restrict tile_events,
                                  __global const uint* restrict offsets, uint window_start,
                                  uint window_length, __global uint* restrict pixels,
                                  __global uint* restrict counts) {
  __local uint scratch[EVENT_LANES];
  const size_t frame = first_frame + get_group_id(1);
  if (offsets[frame] == offsets[frame + 1]) return;
  const uint first = get_group_id(0) * EVENT_TILE + get_local_id(0) * EVENT_WORDS;
  const uint end = min(words, first + EVENT_WORDS);
  bitmap += frame * words;
  dense += frame * stride;

  uint mine = 0, total;
  for (uint word = first; word < end; ++word) mine += popcount(bitmap[word]);
  uint place = offsets[frame] + tile_events[frame * get_num_groups(0) + get_group_id(0)] - window_start;
  place += scan_lanes(mine, scratch, EVENT_LANES, &total);
  uint word = first, rest = 0;
  for (; mine > 0; --mine, ++place, rest &= rest - 1) {
    while (rest == 0) rest = bitmap[word++];
    if (place >= window_length) continue;
    const uint pixel = (word - 1) * 32 + lowest_bit(rest);
    pixels[place] = pixel;
    counts[place] = load_pixel(dense, pixel, dtype);
  }
}
