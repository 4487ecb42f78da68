// Pixel-major compaction: for each pixel, the times and counts of its events.
//
// Each slab of frames becomes a *run* of records, sorted by pixel and then by time, which the host keeps:
//   lists_count    from the slab's marks (events.cl), the events of each pixel; a lane takes the 32 of a mark
//   lists_scan     where each mark's records start in the run
//   lists_record   stores those that lie in a window of the run
// When all slabs are in:
//   lists_offsets  the running totals of the pixels
//   lists_copy     moves a piece of a run to its place in a window of the lists; runs come in the order of time
// No pixel has a cap, and device memory does not depend on the number of frames.

typedef struct {
  uint pixel, time, count;
} Record;

// A lane's number for each of its 32 pixels.
#define OF_BIT(numbers, bit) numbers[(bit) * MAP_LANES + get_local_id(0)]

#if MAP_LANES > 1
#define LISTS_SHARE 1
#else
#define LISTS_SHARE 64
#endif

#define FOR_OWN_MARKS(word, words) \
  for (uint word = get_global_id(0) * LISTS_SHARE, end = min(words, word + LISTS_SHARE); word < end; ++word)

KERNEL(MAP_LANES) lists_count(__global const uint* restrict marks, uint words, uint frames, __global uint* restrict slab_events,
                              __global uint* restrict totals, __global uint* restrict mark_events) {
  __local uint events[32 * MAP_LANES];
  FOR_OWN_MARKS(word, words) {
    for (uint bit = 0; bit < 32; ++bit) OF_BIT(events, bit) = 0;
    for (uint frame = 0; frame < frames; ++frame) {
      for (uint rest = marks[frame * words + word]; rest != 0; rest &= rest - 1) ++OF_BIT(events, lowest_bit(rest));
    }
    uint sum = 0;
    for (uint bit = 0; bit < 32; ++bit) {
      slab_events[32 * word + bit] = OF_BIT(events, bit);
      totals[32 * word + bit] += OF_BIT(events, bit);
      sum += OF_BIT(events, bit);
    }
    mark_events[word] = sum;
  }
}

// One work-group. The run's length goes after the last mark's start.
KERNEL(SCAN_LANES) lists_scan(__global uint* restrict mark_events, uint words) {
  __local uint scratch[SCAN_LANES];
  const uint length = scan_array(mark_events, words, scratch);
  if (get_local_id(0) == 0) mark_events[words] = length;
}

KERNEL(MAP_LANES) lists_record(__global const uchar* restrict dense, ulong stride, uint dtype, uint frames, uint first_time,
                               __global const uint* restrict marks, uint words, __global const uint* restrict slab_events,
                               __global const uint* restrict starts, uint window_start, uint window_length,
                               __global Record* restrict records) {
  __local uint places[32 * MAP_LANES];
  FOR_OWN_MARKS(word, words) {
    if (starts[word + 1] <= max(starts[word], window_start) || starts[word] >= (ulong)window_start + window_length) continue;
    for (uint bit = 0, place = starts[word] - window_start; bit < 32; place += slab_events[32 * word + bit++]) {
      OF_BIT(places, bit) = place;
    }
    for (uint frame = 0; frame < frames; ++frame) {
      for (uint rest = marks[frame * words + word]; rest != 0; rest &= rest - 1) {
        const uint bit = lowest_bit(rest), place = OF_BIT(places, bit)++;
        const Record record = {32 * word + bit, first_time + frame, load_pixel(dense + frame * stride, 32 * word + bit, dtype)};
        if (place < window_length) records[place] = record;
      }
    }
  }
}

// One work-group. `offsets` gets one number more than there are pixels.
KERNEL(SCAN_LANES) lists_offsets(__global const uint* restrict totals, uint pixels, __global ulong* restrict offsets) {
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
                             __global const ulong* restrict offsets, __global uint* restrict placed, ulong window_start,
                             uint window_length, __global uint* restrict times, __global uint* restrict counts) {
  records += first;
  FOR_SHARE(head, count) {
    const uint pixel = records[head].pixel;
    if (head > 0 && records[head - 1].pixel == pixel) continue;
    ulong place = offsets[pixel] + placed[pixel] - window_start;
    uint i = head;
    for (; i < count && records[i].pixel == pixel; ++i, ++place) {
      if (place >= window_length) continue;
      times[place] = records[i].time;
      counts[place] = records[i].count;
    }
    placed[pixel] += i - head;
  }
}

// Adds a list of events to a frame of 32-bit counts, in which no pixel comes twice.
KERNEL(MAP_LANES) lists_expand(__global const uint* restrict pixels, __global const uint* restrict counts, uint first,
                               uint count, __global uint* restrict dense, ulong first_pixel) {
  FOR_SHARE(i, count) {
    __global uint* sum = dense + first_pixel + pixels[first + i];
    *sum = add_sat(*sum, counts[first + i]);
  }
}
