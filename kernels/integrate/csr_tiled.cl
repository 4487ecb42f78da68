// Azimuthal integration of a batch, with one pass over the matrix for each GROUP_FRAMES frames.
//
// The host cuts the image into tiles and regroups the CSR matrix by tile
// (daemon/stages/integrate/csr_tiled.hpp): a *segment* is the entries of one bin in one tile.
//   integrate_tiles  A work-group stages one tile of its frames in local memory, frames side by side, with
//                    NaN for an invalid pixel. A *run* of lanes takes a segment, each lane for its own
//                    VECTOR frames, so lanes never add to each other's sums, and a frame's sums are the same
//                    bits in any batch. Only signal and variance are summed, as normalization and count are
//                    constants of the segment. If the signal is NaN, all four are summed again over the
//                    valid pixels only. Normalization and count then go to `recomputed`, and the variance is
//                    negated to tell integrate_bins.
//   integrate_bins   adds the segments of each bin in a fixed order, in double precision.
//
// A *slot* holds the sums of one segment. `partial` (signal, variance) and `recomputed` (normalization,
// count) lie as [group of frames][slot][2][GROUP_FRAMES], where the slots of a bin are adjacent. Patterns lie
// as [frame][array][bin], with the arrays of include/scatterd/patterns.hpp.

#define TILE_PIXELS (TILE_WIDTH * TILE_HEIGHT)
#define RUN (GROUP_FRAMES / VECTOR)

#if VECTOR == 1
typedef float Floats;
typedef uint Words;
#define as_floats as_float
#define as_ints as_int
#define convert_floats convert_float
#define load_floats(at) (*(at))
#define store_floats(value, at) (*(at) = (value))
#define any_frame(condition) (condition)
#else
typedef PASTE(float, VECTOR) Floats;
typedef PASTE(uint, VECTOR) Words;
#define as_floats PASTE(as_float, VECTOR)
#define as_ints PASTE(as_int, VECTOR)
#define convert_floats PASTE(convert_float, VECTOR)
#define load_floats(at) PASTE(vload, VECTOR)(0, at)
#define store_floats(value, at) PASTE(vstore, VECTOR)(value, 0, at)
#define any_frame(condition) any(condition)
#endif

// A staged pixel takes PITCH floats; on a GPU one more than its frames, against bank conflicts. One further
// pixel, all zeros, is for the entry that pads a segment to an even length.
#define PITCH (GROUP_FRAMES + (VECTOR == 1))

typedef struct {
  uint row, column;
  uint first_segment, segments;
  uint first_pair, pairs;
} Tile;

typedef struct {
  uint slot;
  ushort first_pair, pairs;  // within the tile
} Segment;

// Two entries: each a pixel of the tile, times PITCH, and the bits of its weight.
typedef uint4 Pair;

// On a GPU the tile's pairs are staged too, since a run reads them one after the other.
#if TILE_LANES > 1
#define PAIR_SPACE __local
#else
#define PAIR_SPACE __global
#endif

INLINE Floats corrected(Words bits, PixelRule rule, uint dtype) {
  if (dtype == FLOAT32) {
    const Floats value = as_floats(bits);
    return FLOAT_IN_RANGE(value, rule) & FLOAT_NO_DUMMY(value, rule) ? value : (Floats)NAN;
  }
  const Floats value = dtype == UINT32 ? convert_floats(bits) : convert_floats(as_ints(bits));
  return INTEGER_IN_RANGE(bits, rule) & INTEGER_NO_DUMMY(bits, rule) ? value : (Floats)NAN;
}

// One pixel of the group's frames. Places past the batch's `last` frame repeat that one.
INLINE void stage_pixel(__global const uchar* restrict dense, ulong stride, uint last, uint pixel,
                        PixelRule rule, uint dtype, __local float* staged) {
  union {
    uint each[GROUP_FRAMES];
    Words vectors[RUN];
  } bits;
  dense += pixel * width_of(dtype);
#pragma unroll
  for (uint frame = 0; frame < GROUP_FRAMES; ++frame) {
    bits.each[frame] = load_pixel(dense + min(frame, last) * stride, 0, dtype);
  }
#pragma unroll
  for (uint i = 0; i < RUN; ++i) store_floats(corrected(bits.vectors[i], rule, dtype), staged + i * VECTOR);
}

INLINE void stage_tile(__global const uchar* restrict dense, ulong stride, uint last, Tile tile, uint rows,
                       uint columns, PixelRule rule, uint dtype, __local float* staged) {
  for (uint i = get_local_id(0); i < TILE_PIXELS; i += TILE_LANES) {
    const uint row = tile.row + i / TILE_WIDTH, column = tile.column + i % TILE_WIDTH;
    if (row < rows && column < columns) {
      stage_pixel(dense, stride, last, row * columns + column, rule, dtype, staged + i * PITCH);
    }
  }
}

typedef struct {
  Floats signal, variance;
} Sums;

// The Poisson variance of a pixel is its raw count, but at least `least`. An invalid pixel makes the signal
// NaN.
INLINE void add_entry(Sums* sums, Floats raw, float dark, float weight, float least) {
  sums->signal = fma((Floats)weight, raw - dark, sums->signal);
  sums->variance = fma((Floats)(weight * weight), raw > least ? raw : (Floats)least, sums->variance);
}

INLINE Sums sum_segment(PAIR_SPACE const Pair* pairs, uint count, __local const float* staged,
                        __local const float* darks, bool has_dark, float least) {
  Sums even = {0, 0}, odd = {0, 0};
  for (uint i = 0; i < count; ++i) {
    const Pair pair = pairs[i];
    add_entry(&even, load_floats(staged + pair.x), has_dark ? darks[pair.x / PITCH] : 0, as_float(pair.y),
              least);
    add_entry(&odd, load_floats(staged + pair.z), has_dark ? darks[pair.z / PITCH] : 0, as_float(pair.w),
              least);
  }
  const Sums sums = {even.signal + odd.signal, even.variance + odd.variance};
  return sums;
}

// For the frames whose signal is NaN, sums the segment again without the invalid pixels, negates the
// variance, and stores normalization and count in `recomputed`.
INLINE void resum_segment(Sums* sums, PAIR_SPACE const uint2* entries, uint count,
                          __local const float* staged, __local const float* darks, bool has_dark,
                          __global const float* normalizations, uint columns, float least,
                          __global float* recomputed) {
  Sums valid = {0, 0};
  Floats normalization = 0, pixels = 0;
  for (uint i = 0; i < count && entries[i].x < TILE_PIXELS * PITCH; ++i) {
    const uint pixel = entries[i].x / PITCH;
    const float weight = as_float(entries[i].y);
    const Floats raw = load_floats(staged + entries[i].x);
    Sums added = valid;
    add_entry(&added, raw, has_dark ? darks[pixel] : 0, weight, least);
    valid.signal = raw == raw ? added.signal : valid.signal;
    valid.variance = raw == raw ? added.variance : valid.variance;
    const Floats share = raw == raw ? (Floats)weight : (Floats)0;
    const float factor = normalizations[pixel / TILE_WIDTH * columns + pixel % TILE_WIDTH];
    normalization = fma(share, (Floats)factor, normalization);
    pixels += share;
  }
  sums->variance = sums->signal == sums->signal ? sums->variance : -valid.variance;
  sums->signal = sums->signal == sums->signal ? sums->signal : valid.signal;
  store_floats(normalization, recomputed);
  store_floats(pixels, recomputed + GROUP_FRAMES);
}

// The grid is (groups of frames, tiles) flattened, so that a tile's entries are read once from memory and
// then from the cache. `dark` is null if there is none.
KERNEL(TILE_LANES) integrate_tiles(__global const uchar* restrict dense, ulong stride, uint frames,
                                   uint dtype, uint rows, uint columns, PixelRule rule, float least_variance,
                                   __global const float* restrict dark,
                                   __global const float* restrict normalizations,
                                   __global const Tile* restrict tiles,
                                   __global const Segment* restrict segments,
                                   __global const Pair* restrict all_pairs, uint slots,
                                   __global float* restrict partial, __global float* restrict recomputed) {
  __local float staged[(TILE_PIXELS + 1) * PITCH] __attribute__((aligned(64)));
  __local float darks[TILE_PIXELS + 1];
  const uint lane = get_local_id(0), groups = (frames + GROUP_FRAMES - 1) / GROUP_FRAMES;
  const uint group = (uint)get_group_id(0) % groups, first = group * GROUP_FRAMES;
  const Tile tile = tiles[(uint)get_group_id(0) / groups];
  const uint origin = tile.row * columns + tile.column;
  const bool has_dark = dark != 0;

  all_pairs += tile.first_pair;
#if TILE_LANES > 1
  __local Pair pairs[TILE_PAIRS];
  for (uint i = lane; i < tile.pairs; i += TILE_LANES) pairs[i] = all_pairs[i];
#else
  __global const Pair* pairs = all_pairs;
#endif
  segments += tile.first_segment;
  Segment next = segments[min(lane / RUN, tile.segments - 1)];
  FOR_TYPE(dtype, stage_tile(dense + first * stride, stride, frames - 1 - first, tile, rows, columns, rule,
                             TYPE, staged))
  for (uint i = lane; i < PITCH; i += TILE_LANES) staged[TILE_PIXELS * PITCH + i] = 0;
  for (uint i = lane; has_dark && i <= TILE_PIXELS; i += TILE_LANES) {
    const uint row = tile.row + i / TILE_WIDTH, column = tile.column + i % TILE_WIDTH;
    darks[i] = i < TILE_PIXELS && row < rows && column < columns ? dark[row * columns + column] : 0;
  }
#if TILE_LANES > 1
  barrier(CLK_LOCAL_MEM_FENCE);
#endif

  const uint frame = lane % RUN * VECTOR;
  for (uint i = lane / RUN; i < tile.segments; i += TILE_LANES / RUN) {
    const Segment segment = next;
    next = segments[min(i + TILE_LANES / RUN, tile.segments - 1)];
    PAIR_SPACE const Pair* mine = pairs + segment.first_pair;
    const ulong place = ((ulong)group * slots + segment.slot) * 2 * GROUP_FRAMES + frame;
    Sums sums = has_dark ? sum_segment(mine, segment.pairs, staged + frame, darks, true, least_variance)
                         : sum_segment(mine, segment.pairs, staged + frame, darks, false, least_variance);
    if (any_frame(sums.signal != sums.signal)) {
      resum_segment(&sums, (PAIR_SPACE const uint2*)mine, 2 * segment.pairs, staged + frame, darks, has_dark,
                   normalizations + origin, columns, least_variance, recomputed + place);
    }
    store_floats(sums.signal, partial + place);
    store_floats(sums.variance, partial + place + GROUP_FRAMES);
  }
}

#if VECTOR == 1
typedef double Doubles;
#define convert_doubles convert_double
#else
typedef PASTE(double, VECTOR) Doubles;
#define convert_doubles PASTE(convert_double, VECTOR)
#endif

#define BIN_RUNS (BIN_LANES / RUN)

// `ways` runs share a bin, each taking every `ways`-th slot; it divides BIN_RUNS. The grid is (bins, groups
// of frames). `constants` has each slot's normalization and count. Without `errors`, variances are 0.
KERNEL(BIN_LANES) integrate_bins(__global const FrameEntry* restrict table, uint frames,
                                 __global const uint* restrict first_slots,
                                 __global const float2* restrict constants,
                                 __global const float* restrict partial,
                                 __global const float* restrict recomputed, uint bins, uint ways, uint errors,
                                 float empty, uint arrays, __global float* restrict patterns, ulong first_pattern) {
  __local double shares[BIN_RUNS][4][GROUP_FRAMES];
  const uint run = get_local_id(0) / RUN, place = get_local_id(0) % RUN * VECTOR, group = get_group_id(1);
  const uint first_bin = get_group_id(0) * (BIN_RUNS / ways), my_bin = first_bin + run / ways;
  const ulong first = (ulong)group * first_slots[bins] * 2 * GROUP_FRAMES + place;

  Doubles signal = 0, variance = 0, normalization = 0, count = 0;
  const uint end = first_slots[min(my_bin + 1, bins)];
#pragma unroll 4
  for (uint slot = first_slots[min(my_bin, bins)] + run % ways; slot < end; slot += ways) {
    const ulong at = first + (ulong)slot * 2 * GROUP_FRAMES;
    const Floats signed_variance = load_floats(partial + at + GROUP_FRAMES);
    Floats slot_normalization = constants[slot].x, slot_count = constants[slot].y;
    signal += convert_doubles(load_floats(partial + at));
    variance += convert_doubles(fabs(signed_variance));
    if (any_frame(as_ints(signed_variance) < 0)) {
      slot_normalization = as_ints(signed_variance) < 0 ? load_floats(recomputed + at) : slot_normalization;
      slot_count = as_ints(signed_variance) < 0 ? load_floats(recomputed + at + GROUP_FRAMES) : slot_count;
    }
    normalization += convert_doubles(slot_normalization);
    count += convert_doubles(slot_count);
  }
  store_floats(signal, &shares[run][0][place]);
  store_floats(variance, &shares[run][1][place]);
  store_floats(normalization, &shares[run][2][place]);
  store_floats(count, &shares[run][3][place]);
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint group_bins = BIN_RUNS / ways;
  for (uint i = get_local_id(0); i < group_bins * GROUP_FRAMES; i += BIN_LANES) {
    const uint bin = first_bin + i % group_bins, frame = group * GROUP_FRAMES + i / group_bins;
    if (bin >= bins || frame >= frames) continue;
    double sums[4] = {0, 0, 0, 0};
    for (uint way = 0; way < ways; ++way) {
#pragma unroll
      for (uint sum = 0; sum < 4; ++sum)
        sums[sum] += shares[i % group_bins * ways + way][sum][i / group_bins];
    }
    const float monitor = table[frame].monitor;
    const bool filled = sums[2] != 0;
    sums[1] = errors ? sums[1] : 0;
    sums[2] *= monitor;
    const double scale = monitor == 0 ? NAN : 1 / sums[2];
    const float numbers[6] = {filled ? (float)(sums[0] * scale) : empty,
                              !errors ? 0 : filled ? (float)(sqrt(sums[1]) * scale) : empty,
                              (float)sums[0], (float)sums[1], (float)sums[2], (float)sums[3]};
    // `arrays` has a bit for each array that is wanted.
    __global float* out = patterns + first_pattern + (ulong)frame * popcount(arrays) * bins + bin;
#pragma unroll
    for (uint array = 0; array < 6; ++array) {
      if ((arrays >> array & 1) == 0) continue;
      *out = numbers[array];
      out += bins;
    }
  }
}
