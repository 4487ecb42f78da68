// Integration that needs more than weighted sums: errors from the spread, outlier removal, the median.
//
// A work-group takes ROW_LANES / `ways` bins of one frame, and `ways` lanes share a bin. Each has a stretch of the
// bin's entries, in the order of pixels; they lie as [step][lane], padded with entries of no weight. The frame's
// pixels are gathered once and kept in local memory, as far as it goes.
//
// No pixel is marked as dropped. Each has a *key* that sorts by its intensity and then by its place, and what a bin
// keeps is an interval of keys: sigma-clipping narrows it, and the median finds it by bisection.

// ErrorModel of daemon/config/config.hpp.
enum { NO_ERRORS, POISSON, AZIMUTHAL, HYBRID, GIVEN_VARIANCE };

// RowRule of daemon/integrate/integrator.cpp.
typedef struct {
  uint model, cycles, chauvenet, median;
  float least_variance, threshold, low_quantile, high_quantile, empty, peak_sigmas;
} RowRule;

typedef struct __attribute__((aligned(16))) {
  uint pixel;
  float weight, normalization, dark;
} RowEntry;

// A lane's stretch of entries.
typedef struct {
  __global const RowEntry* entries;
  __global const uchar* frame;
  __local const float* cache;
  PixelRule rule;
  uint dtype, steps, first_place, place_bits;
} Stretch;

typedef struct {
  uint pixel;
  float raw, signal, weight, normalization, intensity;  // the last is NaN unless the entry counts
  ulong key;
} Sample;

// Floats in the order of their values.
INLINE uint ordered(float value) {
  const uint bits = as_uint(value + 0.0f);
  return bits >> 31 ? ~bits : bits | 0x80000000;
}

INLINE float gather(const Stretch* mine, RowEntry entry) {
  return entry.weight == 0 ? NAN : valid_value(load_pixel(mine->frame, entry.pixel, mine->dtype), mine->rule, mine->dtype);
}

INLINE Sample sample_at(const Stretch* mine, uint step) {
  const RowEntry entry = mine->entries[step * ROW_LANES];
  const float raw = step < ROW_CACHE / ROW_LANES ? mine->cache[step * ROW_LANES] : gather(mine, entry);
  const float intensity = (raw - entry.dark) / entry.normalization;
  const Sample sample = {entry.pixel, raw, raw - entry.dark, entry.weight, entry.normalization, intensity,
                         (ulong)ordered(intensity) << mine->place_bits | (mine->first_place + step)};
  return sample;
}

INLINE bool is_kept(Sample sample, ulong2 keys) {
  return sample.intensity == sample.intensity && sample.key >= keys.x && sample.key <= keys.y;
}

// The sum of `value` over the bin's lanes before this one, and in `total` over all of them.
INLINE double4 scan_ways(double4 value, uint ways, __local double4* scratch, double4* total) {
#if ROW_LANES == 1
  *total = value;
  return 0;
#else
  const uint lane = get_local_id(0), way = lane & (ways - 1);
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

// The normalization of the bin's pixels whose key is at most each of `keys`.
INLINE double2 weigh_up_to(const Stretch* mine, ulong2 keys, uint ways, __local double4* scratch) {
  double4 weights = 0, total;
  for (uint step = 0; step < mine->steps; ++step) {
    const Sample sample = sample_at(mine, step);
    const double weight = (double)sample.weight * sample.normalization;
    weights.x += is_kept(sample, (ulong2)(0, keys.x)) ? weight : 0;
    weights.y += is_kept(sample, (ulong2)(0, keys.y)) ? weight : 0;
  }
  scan_ways(weights, ways, scratch, &total);
  return total.lo;
}

// pyFAI's rule: the pixels that lie wholly between the quantiles, or else the one that spans them.
INLINE ulong2 keys_between_quantiles(const Stretch* mine, RowRule rule, uint ways, __local double4* scratch) {
  const double2 targets = weigh_up_to(mine, ~0UL, ways, scratch) * (double2)(rule.low_quantile, rule.high_quantile);
  ulong2 keys = 0;  // of the first pixel that reaches the low one, and the first that passes the high one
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

// Signal, normalization, count and entries; `squares` gets the variance and the squared normalization.
INLINE double4 sum_kept(const Stretch* mine, ulong2 keys, RowRule rule, __global const float* restrict variance,
                        double4* squares) {
  double4 sums = 0;
  *squares = 0;
#pragma unroll 4
  for (uint step = 0; step < mine->steps; ++step) {
    const Sample sample = sample_at(mine, step);
    if (!is_kept(sample, keys)) continue;
    const double weight = sample.weight, share = weight * sample.normalization;
    sums += (double4)(weight * sample.signal, share, weight, 1);
    squares->x += weight * weight * (rule.model == GIVEN_VARIANCE ? variance[sample.pixel] : fmax(sample.raw, rule.least_variance));
    squares->y += share * share;
  }
  return sums;
}

// pyFAI's variance from the spread: each pixel is set against the mean of those before it, and with it.
INLINE double sum_spread(const Stretch* mine, ulong2 keys, double2 before) {
  double spread = 0;
#pragma unroll 4
  for (uint step = 0; step < mine->steps; ++step) {
    const Sample sample = sample_at(mine, step);
    if (!is_kept(sample, keys)) continue;
    const double share = (double)sample.weight * sample.normalization;
    const double2 with = before + (double2)((double)sample.weight * sample.signal, share);
    const double excess = share * (sample.intensity * before.y - before.x);
    if (before.y != 0) spread += excess * excess / (before.y * with.y);
    before = with;
  }
  return spread;
}

// The margin keeps pixels that differ from the mean only by rounding.
INLINE ulong2 narrowed(ulong2 keys, double4 sums, double deviation, RowRule rule, uint place_bits) {
  const float chauvenet = sqrt(2 * log(fmax(3.0f, (float)sums.z) * 0.39894228f));
  const double mean = sums.x / sums.y;
  const double reach = fmax(deviation * fmax(rule.threshold, rule.chauvenet ? chauvenet : 0), fabs(mean) * 1e-6);
  return (ulong2)(max(keys.x, (ulong)ordered((float)(mean - reach)) << place_bits),
                  min(keys.y, (((ulong)ordered((float)(mean + reach)) + 1) << place_bits) - 1));
}

// The grid is (groups of bins, frames). Patterns have all eight arrays. `cuts`, unless null, gets the intensity
// above which a pixel of each bin is a peak, without the monitor.
KERNEL(ROW_LANES) integrate_rows(__global const uchar* restrict dense, ulong stride, uint dtype, PixelRule pixel_rule,
                                 __global const FrameEntry* restrict table, __global const uint* restrict first_steps,
                                 __global const RowEntry* restrict entries, __global const float* restrict variance,
                                 uint bins, uint ways, RowRule rule, __global float* restrict patterns,
                                 ulong first_pattern, __global float* restrict cuts) {
  __local float cache[ROW_CACHE];
  __local double4 scratch[ROW_LANES];
  __local uint votes[ROW_LANES];
  const uint lane = get_local_id(0), way = lane & (ways - 1), bin = (uint)get_global_id(0) / ways;
  const size_t frame = get_group_id(1);
  const uint first = first_steps[get_group_id(0)], steps = first_steps[get_group_id(0) + 1] - first;
  const Stretch mine = {entries + (ulong)first * ROW_LANES + lane, dense + frame * stride, cache + lane, pixel_rule,
                        dtype, steps, way * steps, 32 - clz(steps * ways)};
#pragma unroll 8
  for (uint step = 0; step < min(steps, (uint)(ROW_CACHE / ROW_LANES)); ++step) {
    cache[step * ROW_LANES + lane] = gather(&mine, mine.entries[step * ROW_LANES]);
  }

  ulong2 keys = (ulong2)(0, ~0UL), former = keys;
  if (rule.median) keys = keys_between_quantiles(&mine, rule, ways, scratch);
  double4 sums = -1, squares = 0;  // of the bin, as sum_kept gives them; squares.z is the spread
  bool by_spread = rule.model == AZIMUTHAL || rule.model == HYBRID, changed = true;
  uint cycles = rule.cycles, going_on;
  do {
    double4 own = 0, own_squares = 0, new_sums, new_squares;
    if (changed) own = sum_kept(&mine, keys, rule, variance, &own_squares);
    const double4 before = scan_ways(own, ways, scratch, &new_sums);
    changed = changed && new_sums.w != sums.w;
    if (changed && by_spread) own_squares.z = sum_spread(&mine, keys, before.lo);
    scan_ways(own_squares, ways, scratch, &new_squares);
    if (changed && new_sums.w == 0 && sums.w > 0) {
      // One huge pixel can pull the mean away from all of them, where the model's variance does not grow with it.
      cycles = by_spread ? 0 : cycles + 1;
      by_spread = true;
      keys = former;
      sums = -1;
    } else if (changed) {
      sums = new_sums;
      squares = new_squares;
      changed = cycles-- > 0 && sums.w > 0;
      former = keys;
      keys = narrowed(keys, sums, sqrt((by_spread ? squares.z : squares.x) / squares.y), rule, mine.place_bits);
    }
    scan_lanes(changed, votes, ROW_LANES, &going_on);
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
  if (cuts != 0) cuts[frame * bins + bin] = filled ? (float)(sums.x / sums.y + rule.peak_sigmas * deviation) : INFINITY;
}
