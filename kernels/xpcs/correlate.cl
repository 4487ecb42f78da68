// Correlation of pixel-major lists, over every pair of a pixel's events. A work-group takes a pixel, and a
// lane the earlier event of a pair. The sums are 64-bit integers, so they are exact and do not depend on the
// order.

// A 64-bit atomic addition, made of two 32-bit ones, which every device has.
INLINE void add_wide(__global ulong* sum, ulong value) {
  __global uint* halves = (__global uint*)sum;
  const uint low = (uint)value, high = (uint)(value >> 32) + (atomic_add(halves, low) > ~low);
  if (high != 0) atomic_add(halves + 1, high);
}

// Each of `pixels` is (pixel, its block). `products` lie as [block][lag], `sums` as [block][time].
KERNEL(LAG_LANES) pairs_by_lag(__global const uint2* restrict pixels, uint first_pixel,
                               __global const ulong* restrict offsets, __global const uint* restrict times,
                               __global const uint* restrict counts, uint length, uint lags,
                               __global ulong* products, __global ulong* sums) {
  const uint2 own = pixels[first_pixel + get_group_id(0)];
  const ulong end = offsets[own.x + 1];
  for (ulong i = offsets[own.x] + get_local_id(0); i < end; i += LAG_LANES) {
    add_wide(sums + (ulong)own.y * length + times[i], counts[i]);
    for (ulong j = i; j < end && times[j] - times[i] < lags; ++j) {
      add_wide(products + (ulong)own.y * lags + (times[j] - times[i]), (ulong)counts[i] * counts[j]);
    }
  }
}

// The sum over t of sums[t] * sums[t - lag], for each row of `sums`.
KERNEL(MAP_LANES) lag_norms(__global const double* restrict sums, uint length, uint lags,
                            __global double* restrict norms) {
  const uint lag = get_global_id(0);
  if (lag >= lags) return;
  sums += get_group_id(1) * length;
  double norm = 0;
  for (uint time = lag; time < length; ++time) norm = fma(sums[time], sums[time - lag], norm);
  norms[get_group_id(1) * lags + lag] = norm;
}

// The upper half of a two-time map, with `step` times to each of its `side` bins, up to `reach` from its
// diagonal.
KERNEL(LAG_LANES) pairs_by_time(__global const uint2* restrict pixels, uint first_pixel,
                                __global const ulong* restrict offsets, __global const uint* restrict times,
                                __global const uint* restrict counts, uint step, uint side, uint reach,
                                __global ulong* products) {
  const uint pixel = pixels[first_pixel + get_group_id(0)].x;
  const ulong end = offsets[pixel + 1];
  for (ulong i = offsets[pixel] + get_local_id(0); i < end; i += LAG_LANES) {
    const uint row = times[i] / step;
    for (ulong j = i; j < end && times[j] / step - row <= reach; ++j) {
      const uint column = times[j] / step;
      add_wide(products + (ulong)row * side + column,
               (ulong)counts[i] * counts[j] * (j != i && column == row ? 2 : 1));
    }
  }
}
