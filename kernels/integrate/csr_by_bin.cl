// Integration that needs more than weighted sums: errors from the spread, outlier removal, the median.
//
// A *row* of the matrix is a bin. A work-group takes ROW_LANES / `ways` bins of one frame, and `ways` lanes
// share a bin. Each lane has a contiguous range of the bin's entries, in the order of pixels. The frame's
// pixels are gathered once and cached in local memory, as many as fit. Their indices are stored as
// [lane][step], so that adjacent lanes can gather adjacent pixels, and all else as [step][lane]. The number of
// steps is odd, which keeps the lanes' ranges in different banks of the cache. A lane sums ROW_BLOCK entries at
// a time in single precision, and all else in double.
//
// There is no flag for a dropped pixel. Each entry has a *key* that sorts by intensity and then by position
// in the bin, and a bin keeps one interval of keys: sigma-clipping narrows it, and the median finds it by
// bisection.

#define ROW_BLOCK 16
#define CACHED_STEPS ((ROW_CACHE / ROW_LANES - 1) | 1)
#define NO_PIXEL 0xFFFFFFFF

// ErrorModel of include/scatterd/config.hpp.
enum { NO_ERRORS, POISSON, AZIMUTHAL, HYBRID, GIVEN_VARIANCE };

// RowRule of daemon/stages/integrate/integrator.cpp.
typedef struct {
  uint model, cycles, chauvenet, median;
  float least_variance, threshold, low_quantile, high_quantile, empty, peak_sigmas;
} RowRule;

// One lane's range of entries, and what it needs to read their pixels.
typedef struct {
  __global const uint* pixels;
  __global const float* normalizations;
  __global const float2* extras;  // weight and dark; null if they are all 1 and 0
  __global const uchar* frame;
  __local float* cache;
  PixelRule rule;
  uint dtype, steps, first_place, place_bits;
} LaneRange;

typedef struct {
  float raw, signal, weight, normalization, intensity;  // `intensity` is NaN for an invalid pixel or padding
  ulong key;
} Sample;

// Maps a float to an unsigned integer that sorts in the same order.
INLINE uint ordered(float value) {
  const uint bits = as_uint(value + 0.0f);
  return bits >> 31 ? ~bits : bits | 0x80000000;
}

INLINE float from_ordered(uint bits) { return as_float(bits >> 31 ? bits & 0x7FFFFFFF : ~bits); }

#ifdef __NV_CL_C_VERSION
#define QUOTIENT(a, b) native_divide(a, b)  // accurate to 2 ulp on NVIDIA

INLINE double from_lane_before(double value, uint distance) {
  uint2 halves = as_uint2(value);
  uint low, high;
  asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, 0xffffffff;" : "=r"(low) : "r"(halves.x), "r"(distance));
  asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, 0xffffffff;" : "=r"(high) : "r"(halves.y), "r"(distance));
  return as_double((uint2)(low, high));
}

INLINE double4 four_from_lane_before(double4 v, uint distance) {
  return (double4)(from_lane_before(v.x, distance), from_lane_before(v.y, distance),
                   from_lane_before(v.z, distance), from_lane_before(v.w, distance));
}
#else
#define QUOTIENT(a, b) ((a) / (b))
#endif

INLINE float gather(const LaneRange* mine, uint pixel, uint dtype) {
  const uint bits = load_pixel(mine->frame, pixel == NO_PIXEL ? 0 : pixel, dtype);
  return pixel == NO_PIXEL ? NAN : valid_value(bits, mine->rule, dtype);
}

// If all steps fit, the lanes fill the group's cache together. Otherwise each caches its own first steps.
INLINE void fill_cache(const LaneRange* mine, uint dtype) {
  const bool fits = mine->steps <= CACHED_STEPS;
  const int first = fits ? (int)get_local_id(0) * (1 - (int)mine->steps) : 0, apart = fits ? ROW_LANES : 1;
#pragma unroll 8
  for (int i = 0; i < (int)min(mine->steps, (uint)CACHED_STEPS); ++i)
    mine->cache[first + i * apart] = gather(mine, mine->pixels[first + i * apart], dtype);
}

// Pass `cached` if the step is known to be in the cache; the loads of several steps then need not wait for a
// branch.
INLINE Sample sample_at(const LaneRange* mine, uint step, bool cached) {
  const float normalization = mine->normalizations[step * ROW_LANES];
  const float2 extra = mine->extras != 0 ? mine->extras[step * ROW_LANES] : (float2)(1, 0);
  const float raw =
      cached || step < CACHED_STEPS ? mine->cache[step] : gather(mine, mine->pixels[step], mine->dtype);
  const float intensity = QUOTIENT(raw - extra.y, normalization);
  const Sample sample = {raw, raw - extra.y, extra.x, normalization, intensity,
                         (ulong)ordered(intensity) << mine->place_bits | (mine->first_place + step)};
  return sample;
}

INLINE bool is_kept(Sample sample, ulong2 keys) {
  return sample.intensity == sample.intensity && sample.key >= keys.x && sample.key <= keys.y;
}

// Only the median cuts between pixels of the same intensity. Without it, it is enough to compare with these.
INLINE float2 intensities_of(ulong2 keys, uint place_bits) {
  return (float2)(from_ordered(max((uint)(keys.x >> place_bits), ordered(-INFINITY))),
                  from_ordered(min((uint)(keys.y >> place_bits), ordered(INFINITY))));
}

INLINE bool is_within(Sample sample, float2 range) {
  return sample.intensity >= range.x && sample.intensity <= range.y;
}

// The sum of `value` over the bin's lanes before this one, and in `total` over all of them.
INLINE double4 scan_ways(double4 value, uint ways, __local double4* scratch, double4* total) {
#if ROW_LANES == 1
  *total = value;
  return 0;
#else
  const uint lane = get_local_id(0), way = lane & (ways - 1);
#ifdef __NV_CL_C_VERSION
  if (ways >= 32) {
#pragma unroll
    for (uint step = 1; step < 32; step *= 2) {
      const double4 other = four_from_lane_before(value, step);
      if (lane % 32 >= step) value += other;
    }
    if (lane % 32 == 31) scratch[lane / 32] = value;
    value = four_from_lane_before(value, 1);
    if (lane % 32 == 0) value = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    *total = 0;
    for (uint warp = (lane - way) / 32; warp < (lane - way + ways) / 32; ++warp) {
      if (warp == lane / 32) value += *total;
      *total += scratch[warp];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
  }
#endif
  for (uint step = 1; step < ROW_LANES; step *= 2) {
    scratch[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (way >= step) value += scratch[lane - step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  scratch[lane] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  *total = scratch[lane - way + ways - 1];
  value = way == 0 ? (double4)0 : scratch[lane - 1];
  barrier(CLK_LOCAL_MEM_FENCE);
  return value;
#endif
}

// For each of the two `keys`, the summed normalization of the bin's pixels whose key is at most that key.
INLINE double2 weigh_up_to(const LaneRange* mine, ulong2 keys, uint ways, __local double4* scratch) {
  double4 weights = 0, total;
  for (uint step = 0; step < mine->steps; ++step) {
    const Sample sample = sample_at(mine, step, false);
    const double weight = (double)sample.weight * sample.normalization;
    weights.x += is_kept(sample, (ulong2)(0, keys.x)) ? weight : 0;
    weights.y += is_kept(sample, (ulong2)(0, keys.y)) ? weight : 0;
  }
  scan_ways(weights, ways, scratch, &total);
  return total.lo;
}

// pyFAI's rule: the pixels that lie wholly between the quantiles, or else the one that spans them.
INLINE ulong2 keys_between_quantiles(const LaneRange* mine, RowRule rule, uint ways,
                                     __local double4* scratch) {
  const double2 targets =
      weigh_up_to(mine, ~0UL, ways, scratch) * (double2)(rule.low_quantile, rule.high_quantile);
  // The keys of the first pixel that reaches the low quantile, and of the first that passes the high one.
  ulong2 keys = 0;
  for (ulong bit = 1UL << (31 + mine->place_bits); bit != 0; bit /= 2) {
    const double2 weights = weigh_up_to(mine, keys | (bit - 1), ways, scratch);
    keys |= (ulong2)(weights.x < targets.x ? bit : 0, weights.y <= targets.y ? bit : 0);
  }
  const double2 weights = weigh_up_to(mine, keys - (ulong2)(0, 1), ways, scratch);
  const bool spanned = weights.x >= targets.y || weights.y <= targets.x;
  const bool none_between = weights.x == weights.y && !spanned;
  return (ulong2)(keys.x + !(targets.x == 0 || weights.x >= targets.y || none_between),
                  keys.y - !(weights.y <= targets.x || none_between));
}

// One lane's sums over the entries that are kept.
typedef struct {
  double4 sums;  // signal, normalization, count and entries
  double variance, squares;  // the error model's variance, and the sum of squared normalizations
  float least, greatest;     // the range of the intensities
} Kept;

INLINE Kept sum_kept(const LaneRange* mine, ulong2 keys, RowRule rule,
                     __global const float* restrict variance, bool cached) {
  Kept kept = {(double4)0, 0, 0, INFINITY, -INFINITY};
  const float2 range = intensities_of(keys, mine->place_bits);
  for (uint first = 0; first < mine->steps; first += ROW_BLOCK) {
    float4 sums = 0;
    float2 squares = 0;
#pragma unroll 8
    for (uint step = first; step < min(mine->steps, first + ROW_BLOCK); ++step) {
      const Sample sample = sample_at(mine, step, cached);
      const bool counts = cached ? is_within(sample, range) : is_kept(sample, keys);
      const float weight = sample.weight, share = weight * sample.normalization;
      const float own = !cached && rule.model == GIVEN_VARIANCE ? variance[counts ? mine->pixels[step] : 0]
                                                                : fmax(sample.raw, rule.least_variance);
      sums += counts ? (float4)(weight * sample.signal, share, weight, 1) : 0;
      squares += counts ? (float2)(weight * weight * own, share * share) : 0;
      kept.least = fmin(kept.least, counts ? sample.intensity : NAN);
      kept.greatest = fmax(kept.greatest, counts ? sample.intensity : NAN);
    }
    kept.sums += convert_double4(sums);
    kept.variance += squares.x;
    kept.squares += squares.y;
  }
  return kept;
}

// pyFAI's running variance: each pixel is compared with the mean before and after it is added. `before` has
// the signal and normalization of the bin's earlier lanes.
INLINE double sum_spread(const LaneRange* mine, ulong2 keys, double2 before, bool cached) {
  double spread = 0;
  const float2 range = intensities_of(keys, mine->place_bits);
  for (uint first = 0; first < mine->steps; first += ROW_BLOCK) {
    const float weight_before = (float)before.y;
    float mean = before.y != 0 ? (float)(before.x / before.y) : 0, own = 0;
    float2 added = 0;
#pragma unroll 8
    for (uint step = first; step < min(mine->steps, first + ROW_BLOCK); ++step) {
      const Sample sample = sample_at(mine, step, cached);
      const bool counts = cached ? is_within(sample, range) : is_kept(sample, keys);
      const float share = sample.weight * sample.normalization, excess = sample.intensity - mean;
      const float weight = weight_before + added.y, inverse = QUOTIENT(1.0f, weight + share);
      own = counts ? fma(share * excess, share * excess * (weight * inverse), own) : own;
      mean = counts ? fma(excess, share * inverse, mean) : mean;
      added += counts ? (float2)(sample.weight * sample.signal, share) : 0;
    }
    spread += own;
    before += convert_double2(added);
  }
  return spread;
}

// Whether `keys` excludes any of the pixels that were summed in `kept`.
INLINE bool is_cut(Kept kept, ulong2 keys, uint place_bits) {
  return (ulong)ordered(kept.least) << place_bits < keys.x ||
         (ulong)ordered(kept.greatest) << place_bits > keys.y;
}

// Narrows `keys` for one cycle of sigma-clipping. A margin keeps pixels that differ from the mean only by
// rounding.
INLINE ulong2 narrowed(ulong2 keys, double4 sums, double deviation, RowRule rule, uint place_bits) {
  const float chauvenet = sqrt(2 * log(fmax(3.0f, (float)sums.z) * 0.39894228f));
  const double mean = sums.x / sums.y;
  const double reach =
      fmax(deviation * fmax(rule.threshold, rule.chauvenet ? chauvenet : 0), fabs(mean) * 1e-6);
  return (ulong2)(max(keys.x, (ulong)ordered((float)(mean - reach)) << place_bits),
                  min(keys.y, (((ulong)ordered((float)(mean + reach)) + 1) << place_bits) - 1));
}

// The grid is (groups of bins times `together`, frames / `together`). Patterns have all eight arrays. `cuts`, unless null, gets the
// intensity above which a pixel of each bin is a peak, before division by the monitor.
KERNEL(ROW_LANES) integrate_rows(uint together, __global const uchar* restrict dense, ulong stride, uint dtype,
                                 PixelRule pixel_rule, __global const FrameEntry* restrict table,
                                 __global const uint* restrict first_steps,
                                 __global const uint* restrict pixels, __global const float* restrict normalizations,
 __global const float2* restrict extras,
                                 __global const float* restrict variance, uint bins, uint ways, RowRule rule,
                                 __global float* restrict patterns, ulong first_pattern,
                                 __global float* restrict cuts) {
  __local float cache[ROW_CACHE];
  __local double4 scratch[ROW_LANES];
  __local uint votes[ROW_LANES];
  const uint group = (uint)get_group_id(0) / together, lane = get_local_id(0), way = lane & (ways - 1);
  const uint bin = (group * ROW_LANES + lane) / ways;
  const size_t frame = get_group_id(1) * together + (uint)get_group_id(0) % together;
  const uint steps = first_steps[group + 1] - first_steps[group];
  const ulong first = (ulong)first_steps[group] * ROW_LANES;
  const LaneRange mine = {pixels + first + lane * steps,
                          normalizations + first + lane,
                          extras != 0 ? extras + first + lane : 0,
                          dense + frame * stride,
                          cache + lane * min(steps, (uint)CACHED_STEPS),
                          pixel_rule,
                          dtype,
                          steps,
                          way * steps,
                          32 - clz(steps * ways)};
  FOR_TYPE(dtype, fill_cache(&mine, TYPE))
  barrier(CLK_LOCAL_MEM_FENCE);

  ulong2 keys = (ulong2)(0, ~0UL), former = keys;
  if (rule.median) keys = keys_between_quantiles(&mine, rule, ways, scratch);
  Kept own = {(double4)0, 0, 0, 0, 0};
  // The bin's totals: `sums` as in Kept, and `squares` as (variance, squared normalizations, spread).
  double4 sums = -1, squares = 0;
  bool by_spread = rule.model == AZIMUTHAL || rule.model == HYBRID, changed = true;
  // `cached` is true if the sums need no pixel or variance from global memory, and no keys.
  const bool cached = steps <= CACHED_STEPS && rule.model != GIVEN_VARIANCE && !rule.median;
  uint cycles = rule.cycles, going_on;
  do {
    // A lane sums again only if the last cycle dropped one of its pixels, which is rare.
    if (changed && (sums.w < 0 || is_cut(own, keys, mine.place_bits))) {
      own =
          cached ? sum_kept(&mine, keys, rule, variance, true) : sum_kept(&mine, keys, rule, variance, false);
    }
    double4 new_sums, new_squares;
    const double4 before = scan_ways(own.sums, ways, scratch, &new_sums);
    changed = changed && new_sums.w != sums.w;
    double spread = 0;
    if (changed && by_spread)
      spread = cached ? sum_spread(&mine, keys, before.lo, true) : sum_spread(&mine, keys, before.lo, false);
    scan_ways((double4)(own.variance, own.squares, spread, 0), ways, scratch, &new_squares);
    if (changed && new_sums.w == 0 && sums.w > 0) {
      // This cycle dropped every pixel, so it is undone. One huge pixel can pull the mean away from all of
      // them if the model's variance does not grow with it, so clipping goes on by the spread, or stops if it
      // used that.
      cycles = by_spread ? 0 : cycles + 1;
      by_spread = true;
      keys = former;
      sums = -1;
    } else if (changed) {
      sums = new_sums;
      squares = new_squares;
      changed = cycles-- > 0 && sums.w > 0;
      former = keys;
      keys =
          narrowed(keys, sums, sqrt((by_spread ? squares.z : squares.x) / squares.y), rule, mine.place_bits);
    }
    // The loop ends when no lane of the group has anything to drop.
    scan_lanes(changed && (sums.w < 0 || is_cut(own, keys, mine.place_bits)), votes, ROW_LANES, &going_on);
  } while (going_on != 0);

  if (way != 0 || bin >= bins) return;
  const double monitor = table[frame].monitor, scale = monitor == 0 ? NAN : 1 / monitor;
  const double total = rule.model == NO_ERRORS ? 0 : rule.model == AZIMUTHAL ? squares.z : squares.x;
  const double deviation = sqrt(total / squares.y);
  const bool filled = sums.y != 0, errors = rule.model != NO_ERRORS;
  __global float* out = patterns + first_pattern + frame * 8 * bins + bin;
  out[0] = filled ? (float)(sums.x / sums.y * scale) : rule.empty;
  out[bins] = !errors ? 0 : filled ? (float)(sqrt(total) / sums.y * scale) : rule.empty;
  out[2 * bins] = (float)sums.x;
  out[3 * bins] = (float)total;
  out[4 * bins] = (float)(sums.y * monitor);
  out[5 * bins] = (float)sums.z;
  out[6 * bins] = !errors ? 0 : filled ? (float)(deviation * scale) : rule.empty;
  out[7 * bins] = (float)(squares.y * monitor * monitor);
  if (cuts != 0)
    cuts[frame * bins + bin] = filled ? (float)(sums.x / sums.y + rule.peak_sigmas * deviation) : INFINITY;
}
