// A user's expression over a batch. This file is built anew for each expression, after common.cl and
// pixel_rule.cl, with the statements of daemon/config/expression.hpp in place of the marker below. An invalid
// pixel comes in as NaN.

INLINE float greatest(float a, float b) { return a > b || a != a ? a : b; }
INLINE float least(float a, float b) { return a < b || a != a ? a : b; }
INLINE float power(float base, float exponent) { return exponent == 2 ? base * base : pow(base, exponent); }
INLINE float floor_divide(float a, float b) { return (float)floor((double)a / b); }

INLINE float modulo(float a, float b) {
  const float rest = fmod(a, b);
  return rest != 0 && rest < 0 != b < 0 ? rest + b : rest;
}

#define ROW ((float)(pixel / columns))
#define COLUMN ((float)(pixel % columns))
#define IMAGE(index) images[(index) * image_stride + pixel]

INLINE float evaluate(float x, uint pixel, uint columns, __global const float* restrict images,
                      ulong image_stride) {
  @STATEMENTS@
  return x;
}

INLINE float4 evaluate_quad(float4 x, uint quad, uint columns, __global const float* restrict images,
                            ulong stride) {
  return (float4)(evaluate(x.x, 4 * quad, columns, images, stride),
                  evaluate(x.y, 4 * quad + 1, columns, images, stride),
                  evaluate(x.z, 4 * quad + 2, columns, images, stride),
                  evaluate(x.w, 4 * quad + 3, columns, images, stride));
}

#if MAP_LANES > 1
#define AT_ONCE MAP_SHARE  // quads that a lane loads before it needs the first
#else
#define AT_ONCE 1
#endif

INLINE void transform_share(__global const uchar* frame, uint width, uint dtype, PixelRule rule, uint quads,
                            uint columns, __global const float* restrict images, ulong image_stride,
                            uint as_counts, __global uint4* out) {
  const uint end = min(quads, ((uint)get_group_id(0) + 1) * MAP_LANES * MAP_SHARE);
  for (uint first = get_group_id(0) * MAP_LANES * MAP_SHARE + get_local_id(0); first < end;
       first += AT_ONCE * MAP_LANES) {
    uint4 loaded[AT_ONCE];
#pragma unroll
    for (uint i = 0; i < AT_ONCE; ++i)
      loaded[i] = first + i * MAP_LANES < end ? load_quad(frame, first + i * MAP_LANES, width) : 0;
#pragma unroll
    for (uint i = 0; i < AT_ONCE; ++i) {
      const uint quad = first + i * MAP_LANES;
      if (quad >= end) continue;
      const uint4 bits = unpack_quad(loaded[i], width);
      const float4 x = (bits.x | bits.y | bits.z | bits.w) < rule.plain ? convert_float4(as_int4(bits))
                                                                        : values_of_quad(bits, rule, dtype);
      const float4 value = evaluate_quad(x, quad, columns, images, image_stride);
      out[quad] = !as_counts ? as_uint4(value) : value == value ? convert_uint4_sat(value) : (uint4)~0U;
    }
  }
}

// `out` may be `dense`, if its pixels have four bytes. It gets floats, or with `as_counts` uint32 with all
// bits set for NaN; its frames are `image_stride` pixels apart, as the images are.
KERNEL(MAP_LANES) expression(__global const uchar* dense, ulong stride, uint dtype, PixelRule rule,
                             uint quads, uint columns, __global const float* restrict images,
                             ulong image_stride, uint as_counts, __global uint4* out) {
  dense += get_group_id(1) * stride;
  out += get_group_id(1) * (image_stride / 4);
  if (width_of(dtype) == 4) {
    transform_share(dense, 4, dtype, rule, quads, columns, images, image_stride, as_counts, out);
  } else {
    transform_share(dense, width_of(dtype), dtype, rule, quads, columns, images, image_stride, as_counts,
                    out);
  }
}

// Statistic of include/scatterd/config.hpp. A partial result is a pair of (value, number of pixels).
enum { SUM, MIN, MAX, MEAN };

INLINE double2 joined(double2 a, double2 b, uint statistic) {
  if (a.y == 0 || b.y == 0) return a.y == 0 ? b : a;
  const bool first = a.x != a.x || (statistic == MIN ? a.x < b.x : a.x > b.x);
  return (double2)(statistic == SUM || statistic == MEAN ? a.x + b.x : first ? a.x : b.x, a.y + b.y);
}

KERNEL(MAP_LANES) scalar_tiles(__global const uchar* restrict dense, ulong stride, uint dtype, PixelRule rule,
                               uint quads, uint columns, __global const float* restrict images,
                               ulong image_stride, __global const uint* restrict usable, uint statistic,
                               __global double2* restrict tiles) {
  __local double2 shares[MAP_LANES];
  double2 mine = 0;
  FOR_SHARE(quad, quads) {
    const float4 x = valid_quad(dense + get_group_id(1) * stride, quad, rule, dtype);
    const float4 value = evaluate_quad(x, quad, columns, images, image_stride);
    const int4 counts = usable_in_quad(usable, quad) & x == x;
    if (counts.x) mine = joined(mine, (double2)(value.x, 1), statistic);
    if (counts.y) mine = joined(mine, (double2)(value.y, 1), statistic);
    if (counts.z) mine = joined(mine, (double2)(value.z, 1), statistic);
    if (counts.w) mine = joined(mine, (double2)(value.w, 1), statistic);
  }
  const uint lane = get_local_id(0);
  for (uint half_way = MAP_LANES / 2; half_way > 0; half_way /= 2) {
    shares[lane] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < half_way) mine = joined(mine, shares[lane + half_way], statistic);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (lane == 0) tiles[get_group_id(1) * get_num_groups(0) + get_group_id(0)] = mine;
}

// `numbers` lie as [frame][number].
KERNEL(MAP_LANES) scalar_frames(__global const double2* restrict tiles, uint frame_tiles, uint frames,
                                uint statistic, __global double* restrict numbers, uint number,
                                uint frame_numbers) {
  const uint frame = get_global_id(0);
  if (frame >= frames) return;
  double2 all = 0;
#pragma unroll 8
  for (uint i = 0; i < frame_tiles; ++i) all = joined(all, tiles[frame * frame_tiles + i], statistic);
  numbers[frame * frame_numbers + number] = statistic == SUM    ? all.x
                                            : all.y == 0        ? NAN
                                            : statistic == MEAN ? all.x / all.y
                                                                : all.x;
}
