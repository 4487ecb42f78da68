// Pixel-major compaction: for each pixel, the times and counts of its events.
//
// Each *slab* of consecutive frames, fewer than 65,536, becomes a *run* of records, sorted by pixel and then
// by time, which the host keeps:
//   lists_count    counts each pixel's events in the slab's bitmap (events.cl)
//   lists_scan     finds where the records of each word of the bitmap start in the run
//   lists_record   stores the records that lie in a window of the run
// When all slabs are in:
//   lists_offsets  finds where each pixel's list starts
//   lists_copy     moves part of a run to its place in a window of the lists; runs come in the order of time
// A pixel may have any number of events, and device memory does not depend on the number of frames.

typedef struct {
  uint pixel, time, count;
} Record;

// Prefetches on a CPU, whose hardware does not predict reads that lie a frame apart. This is only a hint, so
// the range may reach past a buffer.
INLINE void fetch_ahead(__global const void* first, uint bytes) {
#if MAP_LANES == 1 && defined(__clang__)
  for (uint i = 0; i < min(bytes, 1U << 19); i += 64) __builtin_prefetch((const void*)((ulong)first + i));
#endif
}

// Here and in lists_record, a lane takes LISTS_SHARE adjacent words of the bitmap through all frames.
KERNEL(MAP_LANES) lists_count(__global const uint* restrict bitmap, uint words, uint frames,
                              __global uint16* restrict slab_events, __global uint16* restrict totals,
                              __global uint* restrict word_events) {
  const uint first = get_global_id(0) * LISTS_SHARE;
  const uint16 bits = (uint16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  uint16 pairs[LISTS_SHARE];  // the events of pixels i and 16 + i, in the halves of a number
  for (uint i = 0; i < LISTS_SHARE; ++i) pairs[i] = 0;
  const uint share = min((uint)LISTS_SHARE, words - min(words, first));
#pragma unroll 8
  for (uint frame = 0; frame < frames; ++frame) {
    fetch_ahead(bitmap + (frame + 2) * words + first, 4 * share);
    for (uint i = 0; i < LISTS_SHARE && i < share; ++i)
      pairs[i] += (uint16)bitmap[frame * words + first + i] >> bits & 0x10001;
  }
  for (uint i = 0; i < LISTS_SHARE && i < share; ++i) {
    const uint16 low = pairs[i] & 0xFFFF, high = pairs[i] >> 16;
    totals[2 * (first + i)] += slab_events[2 * (first + i)] = low;
    totals[2 * (first + i) + 1] += slab_events[2 * (first + i) + 1] = high;
    const uint8 eight = low.lo + low.hi + high.lo + high.hi;
    const uint4 four = eight.lo + eight.hi;
    word_events[first + i] = four.x + four.y + four.z + four.w;
  }
}

// One work-group. The run's length is stored in word_events[words].
KERNEL(SCAN_LANES) lists_scan(__global uint* restrict word_events, uint words) {
  __local uint scratch[SCAN_LANES];
  const uint length = scan_array(word_events, words, scratch);
  if (get_local_id(0) == 0) word_events[words] = length;
}

KERNEL(MAP_LANES) lists_record(__global const uchar* restrict dense, ulong stride, uint dtype, uint frames,
                               uint first_time, __global const uint* restrict bitmap, uint words,
                               __global const uint* restrict slab_events,
                               __global const uint* restrict starts, uint window_start, uint window_length,
                               __global Record* restrict records) {
  __local uint all_places[32 * LISTS_SHARE * MAP_LANES];
  __local uint* places = all_places + get_local_id(0);
  const uint first = min(words, (uint)get_global_id(0) * LISTS_SHARE), last = min(words, first + LISTS_SHARE);
  if (starts[last] <= max(starts[first], window_start) ||
      starts[first] >= (ulong)window_start + window_length)
    return;
  for (uint i = 0, place = starts[first] - window_start; i < 32 * (last - first);
       place += slab_events[32 * first + i++]) {
    places[i * MAP_LANES] = place;
  }
  const uint line = 32 * width_of(dtype);
  fetch_ahead(records + min(window_length, max(starts[first], window_start) - window_start),
              (starts[last] - starts[first]) * sizeof(Record));
  for (uint frame = 0; frame < frames; ++frame, bitmap += words, dense += stride) {
    fetch_ahead(dense + stride + first * line, (last - first) * line);
    fetch_ahead(bitmap + words + first, 4 * (last - first));
#if MAP_LANES > 1
    for (uint rest = bitmap[first]; rest != 0; rest &= rest - 1) {
      const uint own = lowest_bit(rest);
#else
    // A CPU lists the events first. It writes four at a time even if the word has fewer, to avoid
    // mispredicted branches.
    uint found[32 * LISTS_SHARE + 4];
    uint count = 0;
    for (uint word = first; word < last; ++word) {
      uint rest = bitmap[word];
      uint at = count;
      count += popcount(rest);
      do {
#pragma unroll
        for (uint i = 0; i < 4; ++i, rest &= rest - 1)
          found[at++] = 32 * (word - first) + popcount(~rest & rest - 1);
      } while (rest != 0);
    }
    for (uint i = 0; i < count; ++i) {
      const uint own = found[i];
#endif
      const uint place = places[own * MAP_LANES]++;
      const Record record = {32 * first + own, first_time + frame,
                             load_pixel(dense, 32 * first + own, dtype)};
      if (place < window_length) records[place] = record;
    }
  }
}

// One work-group. `offsets` gets one number more than there are pixels.
KERNEL(SCAN_LANES) lists_offsets(__global const uint* restrict totals, uint pixels,
                                 __global ulong* restrict offsets) {
  __local ulong sums[SCAN_LANES];
  const uint lane = get_local_id(0), share = (pixels + SCAN_LANES - 1) / SCAN_LANES;
  const uint first = min(pixels, lane * share), last = min(pixels, first + share);
  ulong sum = 0;
  for (uint i = first; i < last; ++i) sum += totals[i];
  sums[lane] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = 0;
  for (uint other = 0; other < lane; ++other) sum += sums[other];
  for (uint i = first; i < last; ++i) {
    offsets[i] = sum;
    sum += totals[i];
  }
  if (lane == SCAN_LANES - 1) offsets[pixels] = sum;
}

// The lane at a pixel's first record takes all of them. `placed` counts each pixel's records so far.
KERNEL(MAP_LANES) lists_copy(__global const Record* restrict records, uint first, uint count,
                             __global const ulong* restrict offsets, __global uint* restrict placed,
                             ulong window_start, uint window_length, __global uint* restrict times,
                             __global uint* restrict counts) {
  records += first;
  FOR_SHARE(head, count) {
    const uint pixel = records[head].pixel;
    if (head > 0 && records[head - 1].pixel == pixel) continue;
    ulong place = offsets[pixel] + placed[pixel] - window_start;
#if MAP_LANES == 1
    const uint later = records[min(head + 64, count - 1)].pixel;
    // Guesses that a later pixel's list is filled as far as this one's.
    const ulong guess = offsets[later] + (place + window_start - offsets[pixel]) - window_start;
    fetch_ahead(times + guess, 128);
    fetch_ahead(counts + guess, 128);
#endif
    uint i = head;
    for (; i < count && records[i].pixel == pixel; ++i, ++place) {
      if (place >= window_length) continue;
      times[place] = records[i].time;
      counts[place] = records[i].count;
    }
    placed[pixel] += i - head;
    if (MAP_LANES == 1) head = i - 1;
  }
}

// Adds a list of events to a frame of 32-bit counts. No pixel may be in the list twice.
KERNEL(MAP_LANES) lists_expand(__global const uint* restrict pixels, __global const uint* restrict counts,
                               uint first, uint count, __global uint* restrict dense, ulong first_pixel) {
  FOR_SHARE(i, count) {
    __global uint* sum = dense + first_pixel + pixels[first + i];
    *sum = add_sat(*sum, counts[first + i]);
  }
}
