// The sparse route: from bitshuffle-LZ4 blocks, or those of the encoding `events`, to the sums of curves and
// to events, with no dense frame.
//
//   sparse_blocks  A work-group decodes one block, lists its lit pixels (tiles.cl), and gives each lane one
//                  at a time. The lane adds it to the frame's sums (curves.cl), and stores it if it is an
//                  event. A block's events are a *run* in the *pool*, where blocks take room in any order.
//   sparse_gather  counts the events before each run, and copies it to its place in the batch's list. This is
//                  one kernel, since a launch takes about as long as the work.
//
// The list is ordered by frame and then by pixel, and leaves the device in *windows* as large as the pool. If
// the lit pixels of a batch outnumber the pool, sparse_blocks decodes the blocks of each window again and
// stores their events straight into it. So memory is bounded however many pixels are lit.
//
// `runs` (start in the pool, length) and `places` (start in the list) lie as [frame][block], `most_blocks`
// for every frame. The *offsets* follow the last entry of the table: each frame's start in the list, then the
// list's end, and then the room that was asked of the pool. They start as zeros. The pool and the window are
// each an array of pixels and one of counts.

// Where sparse_blocks stores events.
enum { NOWHERE, TO_POOL, TO_WINDOW };

// Job of daemon/stages/sparse/device_sparse_stage.cpp.
typedef struct {
  uint dtype, is_event_stream;
  uint batch_frames;
  uint first_frame, frames, most_blocks;
  uint destination;
  uint window_start, room;
  uint most_events;
  PixelRule valid, is_event;
} Job;

INLINE __global uint* offsets_after(__global FrameEntry* table, Job job) {
  return (__global uint*)(table + job.batch_frames);
}

#define LIST_LENGTH (8 * LZ4_LANES)

// The decoder is done before the list is made, and local memory limits how many groups run at once.
typedef union {
  ShortWork decoding;
  struct {
    ushort list[LIST_LENGTH];
    uint scratch[LZ4_LANES];
    uint pool_start;
  } listing;
} Work;

// Where the lit pixels of a block go.
typedef struct {
  Curves curves;
  __global long* sums;
  __global uint* pixels;
  __global uint* counts;
} Outputs;

// Takes a pixel for each lane that has one. The events are stored from `place` on, and it returns the next place.
INLINE uint take_pixels(Job job, Outputs to, bool has_pixel, uint pixel, uint bits, uint place, __local Work* work) {
  if (has_pixel) {
    if (INTEGER_IN_RANGE(bits, job.valid) & INTEGER_NO_DUMMY(bits, job.valid)) {
      add_valid_pixel(to.curves, pixel, job.dtype == UINT32 ? (float)bits : (float)(int)bits, to.sums);
    } else {
      add_invalid_pixel(to.curves, pixel, to.sums);
    }
  }
  if (job.destination == NOWHERE) return place;
  const bool is_event = has_pixel & INTEGER_IN_RANGE(bits, job.is_event) & INTEGER_NO_DUMMY(bits, job.is_event);
  uint events;
  const uint own = place + scan_lanes(is_event, work->listing.scratch, LZ4_LANES, &events);
  if (is_event && own < job.room) {
    to.pixels[own] = pixel;
    to.counts[own] = bits;
  }
  return place + events;
}

INLINE uint take_list(Job job, Outputs to, Tile tile, uint length, uint place, __local Work* work) {
#pragma unroll 1
  for (uint first = 0; first < length; first += LZ4_LANES) {
    const bool has_pixel = first + get_local_id(0) < length;
    const uint index = work->listing.list[has_pixel ? first + get_local_id(0) : first];
    place = take_pixels(job, to, has_pixel, tile.first_pixel + index, pixel_in_tile(tile, index, job.dtype), place, work);
  }
  return place;
}

// Lists the pixels that have a bit in `lit`, LIST_LENGTH at a time, and takes them.
INLINE uint take_tile(Job job, Outputs to, Tile tile, uint4 lit, uint place, __local Work* work) {
  uint total, word_start = 128 * get_local_id(0);
  uint next = scan_lanes(count_bits(lit), work->listing.scratch, LZ4_LANES, &total);
  const uint end = next + count_bits(lit);
#pragma unroll 1
  for (uint first = 0; first < total; first += LIST_LENGTH) {
#pragma unroll 1
    for (; next < min(end, first + LIST_LENGTH); ++next, lit.x &= lit.x - 1) {
      if ((lit.x | lit.y) == 0) lit = (uint4)(lit.z, lit.w, 0, 0), word_start += 64;
      if (lit.x == 0) lit = (uint4)(lit.y, lit.z, lit.w, 0), word_start += 32;
      work->listing.list[next - first] = word_start + 31 - clz(lit.x & -lit.x);
    }
    SYNC_LANES(CLK_LOCAL_MEM_FENCE);
    place = take_list(job, to, tile, min((uint)LIST_LENGTH, total - first), place, work);
    SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  }
  return place;
}

// Takes room in the pool for the lit pixels of all lanes, and returns its start.
INLINE uint take_room(uint lit_pixels, __global uint* asked, __local Work* work) {
  uint total;
  scan_lanes(lit_pixels, work->listing.scratch, LZ4_LANES, &total);
  if (get_local_id(0) == 0) work->listing.pool_start = total > 0 ? atomic_add(asked, total) : 0;
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  return work->listing.pool_start;
}

// Takes the lit pixels of a decoded block, and returns the run of its events. Unless that is in the pool, it
// starts at `place`.
INLINE uint2 take_planes(Job job, Outputs to, Planes planes, __global const uchar* restrict usable,
                         uint place, __global uint* asked, __local uchar* buffer, __local Work* work) {
  const uint step = tile_bytes(planes);
  Tile tile = tile_at(planes, 0, buffer);
  uint4 lit = lit_in_tile(tile, usable);
  if (job.destination == TO_POOL) {
    uint lit_pixels = count_bits(lit);
#pragma unroll 1
    for (uint at = step; at < planes.bytes; at += step)
      lit_pixels += count_bits(lit_in_tile(tile_at(planes, at, buffer), usable));
    place = take_room(lit_pixels, asked, work);
    if (step < planes.bytes) tile = tile_at(planes, 0, buffer);
  }
  const uint start = place;
#pragma unroll 1
  for (uint at = 0; at < planes.bytes; at += step) {
    if (at > 0) {
      tile = tile_at(planes, at, buffer);
      lit = lit_in_tile(tile, usable);
    }
    place = take_tile(job, to, tile, lit, place, work);
  }
  return (uint2)(start, place - start);
}

// Does the same for a block of an event stream.
INLINE uint2 take_events(Job job, Outputs to, EventBlock events, __global const uchar* restrict usable, uint place,
                         __global uint* asked, __local Work* work) {
  if (job.destination == TO_POOL) place = take_room(get_local_id(0) == 0 ? events.size : 0, asked, work);
  const uint start = place;
#pragma unroll 1
  for (uint first = 0; first < events.size; first += LZ4_LANES) {
    const uint own = first + get_local_id(0), event = min(own, events.size - 1), pixel = events.pixels[event];
    const bool has_pixel = own < events.size && (usable[pixel / 8] >> pixel % 8 & 1) != 0;
    place = take_pixels(job, to, has_pixel, pixel, load_pixel(events.counts, event, job.dtype), place, work);
  }
  return (uint2)(start, place - start);
}

// Adjacent groups take the same block of different frames. They read the same part of the matrices, and add
// to different sums. `far` has room for the planes of blocks that are too large for local memory.
KERNEL(LZ4_LANES) sparse_blocks(Job job, __global const uchar* restrict input, __global FrameEntry* table,
                                __global const Block* restrict blocks, __global uchar* far, ulong stride,
                                __global const uchar* restrict usable, __global const Curve* restrict curves,
                                uint curve_count, uint bins, __global const uint* restrict records,
                                __global const float* restrict normalization,
                                __global const float* restrict dark, __global long* sums,
                                __global uint2* runs, __global const uint* places, __global uint* pixels,
                                __global uint* counts) {
  __local uint4 aligned[LZ4_LINES];
  __local Work work;
  __local uchar* buffer = (__local uchar*)aligned;
  const uint frame = job.first_frame + (uint)get_group_id(0) % job.frames;
  const uint index = (uint)get_group_id(0) / job.frames, slot = frame * job.most_blocks + index;
  __global FrameEntry* entry = table + frame;
  __global uint* offsets = offsets_after(table, job);
  const uint first_block = entry->first_piece, frame_start = entry->offset;
  bool is_wanted = index < entry->pieces;
  uint place = 0;
  if (job.destination == TO_WINDOW) {
    const uint start = places[slot], length = runs[slot].y;
    place = start - job.window_start;
    is_wanted = offsets[frame] != offsets[frame + 1] && length > 0 &&
                (start < job.window_start ? job.window_start - start < length : place < job.room);
  }

  uint2 run = 0;
  const Outputs to = {{curves, records, normalization, dark, curve_count, bins},
                      sums + (size_t)frame * SUMS * DIGITS * bins,
                      pixels,
                      counts};
  __global uint* asked = offsets + job.batch_frames + 1;
  if (is_wanted && job.is_event_stream) {
    const EventBlock events = event_block(input + frame_start, blocks[first_block + index], job.dtype);
    run = take_events(job, to, events, usable, place, asked, &work);
  } else if (is_wanted) {
    const Block block = blocks[first_block + index];
    const uint source = frame_start + block.source, width = width_of(job.dtype), shift = width / 2;
    Planes planes = {0, 8 * width, ((block.target_bytes >> shift) + 7) / 8, block.target >> shift};
    bool valid = true;
    if (is_small(block)) {
      valid = decode_small(input, source, block, aligned, &work.decoding);
    } else if (block.source_bytes & STORED) {
      shuffle_stored(input + source, block.target_bytes, width, buffer);
    } else {
      __global uchar* target = far + frame * stride + block.target;
      valid = decode_large(input + source, block, target);
      planes.far = target;
    }
    if (valid) {
      run = take_planes(job, to, planes, usable, place, asked, buffer, &work);
    } else {
      report_bad_block(entry, index);
    }
  }
  if (job.destination == TO_POOL && get_local_id(0) == 0) {
    runs[slot] = run;
    if (run.y > 0) atomic_add(&entry->events, run.y);
  }
}

// How many events a frame has in the list. A faulty frame's number is not read, since it is being cleared.
INLINE uint listed_events(Job job, volatile __global const FrameEntry* entry) {
  if (entry->fault != NO_FAULT) return 0;
  const uint events = entry->events;
  return events <= job.most_events ? events : 0;
}

// The last of SCAN_LANES rising numbers that is at most `number`.
INLINE uint last_up_to(__local const uint* numbers, uint number) {
  uint found = 0;
#pragma unroll
  for (uint step = 1024; step > 0; step /= 2) {
    if (step < SCAN_LANES && found + step < SCAN_LANES && numbers[found + step] <= number) found += step;
  }
  return found;
}

// The grid is (shares, frames), and a group takes a share of adjacent blocks. A frame has few shares, so each
// group can add up all that comes before its own. It then takes a run for each lane, and the lanes divide the
// events of those runs evenly.
KERNEL(SCAN_LANES) sparse_gather(Job job, __global FrameEntry* table, __global const uint2* restrict runs,
                                 __global uint* restrict places, __global const uint* restrict pool_pixels,
                                 __global const uint* restrict pool_counts, __global uint* restrict pixels,
                                 __global uint* restrict counts) {
  __local uint scratch[SCAN_LANES], before[SCAN_LANES], pool_starts[SCAN_LANES];
  const uint lane = get_local_id(0), frame = job.first_frame + get_group_id(1);
  const uint share = (job.most_blocks + get_num_groups(0) - 1) / (uint)get_num_groups(0);
  const uint first = min(job.most_blocks, (uint)get_group_id(0) * share);
  const uint end = min(job.most_blocks, first + share);
  runs += frame * job.most_blocks;
  places += frame * job.most_blocks;

  const uint listed = listed_events(job, table + frame);
  uint earlier = 0, place;
  for (uint i = lane; i < frame; i += SCAN_LANES) earlier += listed_events(job, table + i);
  for (uint i = lane; i < first; i += SCAN_LANES) earlier += runs[i].y;
  scan_lanes(earlier, scratch, SCAN_LANES, &place);
  if (get_global_id(0) == 0) {
    offsets_after(table, job)[frame + 1] = place + listed;
    if (table[frame].fault != NO_FAULT) table[frame].events = 0;
  }

  for (uint start = first; start < end; start += SCAN_LANES) {
    const uint2 run = start + lane < end ? runs[start + lane] : (uint2)0;
    uint events;
    before[lane] = scan_lanes(run.y, scratch, SCAN_LANES, &events);
    pool_starts[lane] = run.x;
    if (start + lane < end) places[start + lane] = place + before[lane];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
    for (uint i = lane; i < (listed > 0 ? events : 0); i += SCAN_LANES) {
      const uint owner = last_up_to(before, i);
      // A run beyond the pool reads its last event; the host then has the window filled another way.
      const uint from = min(pool_starts[owner] + i - before[owner], job.room - 1);
      const uint pixel = pool_pixels[from], count = pool_counts[from], to = place + i - job.window_start;
      if (to >= job.room) continue;
      pixels[to] = pixel;
      counts[to] = count;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    place += events;
  }
}
