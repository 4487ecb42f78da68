// The area under a frame's curve in each window: a weighted sum of its filled bins. The grid is (frames,
// windows), `weights` lie as [window][bin], and `numbers` as [frame][number].
KERNEL(MAP_LANES) window_areas(__global const float* restrict patterns, ulong first_pattern, uint frames,
                               uint arrays, uint bins, __global const uint2* restrict ranges,
                               __global const double* restrict weights, __global double* restrict numbers,
                               uint first_number, uint frame_numbers) {
  const uint frame = get_global_id(0), window = get_group_id(1);
  if (frame >= frames) return;
  __global const float* curve = patterns + first_pattern + (ulong)frame * arrays * bins;
  double area = 0;
  for (uint bin = ranges[window].x; bin < ranges[window].y; ++bin) {
    if (curve[5 * bins + bin] != 0) area += weights[window * bins + bin] * curve[bin];
  }
  numbers[frame * frame_numbers + first_number + window] = area;
}
