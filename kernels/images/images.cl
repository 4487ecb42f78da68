// Corrected images, and sums of them. Raw values are summed, in double precision, so that integers add up
// exactly in any order; the corrections are applied once, at the end.

// Adds the frames `first` + i for each bit i of `chosen`. If `fresh`, the sums start from zero.
KERNEL(MAP_LANES) image_add(__global const uchar* restrict dense, ulong stride, uint dtype, PixelRule rule,
                            uint first, uint chosen, uint quads, uint fresh, __global double4* restrict sums,
                            __global int4* restrict counts) {
  FOR_SHARE(quad, quads) {
    double4 sum = fresh ? (double4)0 : sums[quad];
    int4 count = fresh ? (int4)0 : counts[quad];
    for (uint rest = chosen; rest != 0; rest &= rest - 1) {
      const float4 value = valid_quad(dense + (first + lowest_bit(rest)) * stride, quad, rule, dtype);
      sum += convert_double4(value == value ? value : (float4)0);
      count -= value == value;
    }
    sums[quad] = sum;
    counts[quad] = count;
  }
}

// `dark` and `normalization` may be null. A pixel that was never valid gets `empty`.
KERNEL(MAP_LANES) image_finish(__global const double* restrict sums, __global uint* restrict counts,
                               uint pixels, __global const uint* restrict usable,
                               __global const float* restrict dark,
                               __global const float* restrict normalization, float empty,
                               __global float* restrict image) {
  FOR_SHARE(pixel, pixels) {
    const float divisor = normalization != 0 ? normalization[pixel] : 1;
    if (divisor == 0 || (usable[pixel / 32] >> pixel % 32 & 1) == 0) counts[pixel] = 0;
    const double signal = sums[pixel] - (dark != 0 ? (double)counts[pixel] * dark[pixel] : 0);
    image[pixel] = counts[pixel] == 0 ? empty : (float)(signal / divisor);
  }
}
