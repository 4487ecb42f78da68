// The projection of dense frames onto their columns of pixels.

// One work-item sums one column of one frame, over the valid pixels outside the masks.
__kernel void project(__global const uchar* dense, ulong stride, uint dtype, PixelRule rule,
                      __global const uint* usable, uint columns, uint first_row, uint end_row,
                      __global double* sums, uint first, uint step) {
  const uint column = get_global_id(0), frame = get_global_id(1);
  double sum = 0;
  for (uint row = first_row; row < end_row; ++row) {
    const uint pixel = row * columns + column;
    const float value = valid_value(load_pixel(dense + frame * stride, pixel, dtype), rule, dtype);
    if (value == value && (usable[pixel / 32] >> pixel % 32 & 1) != 0) sum += value;
  }
  sums[first + frame * step + column] = sum;
}

// One work-item finds the first column with the highest sum, in one frame.
__kernel void find_peak(__global const double* sums, uint first, uint step, uint columns,
                        __global double* values, uint first_value, uint value_step) {
  const uint frame = get_global_id(0);
  sums += first + frame * step;
  uint peak = 0;
  for (uint column = 1; column < columns; ++column) peak = sums[column] > sums[peak] ? column : peak;
  values[first_value + frame * value_step] = peak;
}
