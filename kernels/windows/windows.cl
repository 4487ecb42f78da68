// Measures a frame's curve in each window. The grid is (frames, windows).

// WindowPlan of daemon/stages/windows/windows_stage.cpp.
typedef struct {
  uint first, last;  // its bins
  uint subtracts_baseline;
  uint places[4];  // of the area, centroid, width and height among a frame's numbers, or UINT_MAX
} Window;

// `overlaps` has the width that each bin shares with each window, as [window][bin].
KERNEL(MAP_LANES) measure_windows(CURVES, uint frames, __global const double* restrict radial,
                                  __global const Window* restrict windows, __global const double* restrict overlaps,
                                  __global double* restrict numbers, uint first_number, uint frame_numbers) {
  const uint frame = get_global_id(0), index = get_group_id(1);
  if (frame >= frames) return;
  const Curve curve = curve_at(values, sums, layout, frame, 0);
  const Window window = windows[index];
  // The window's ends are its outermost bins that are not empty.
  uint first = window.first, end = window.last - 1;
  while (first < end && curve.count[first] == 0) ++first;
  while (end > first && curve.count[end] == 0) --end;
  double level = 0, at_end = 0, slope = 0;
  if (window.subtracts_baseline && curve.count[first] != 0) {
    level = curve.intensity[first];
    at_end = curve.intensity[end];
    if (end > first) slope = (at_end - level) / (radial[end] - radial[first]);
  }
  double area = 0, net = 0, moment = 0, square = 0, height = NAN;
  for (uint bin = first; bin <= end; ++bin) {
    const double overlap = overlaps[index * layout.bins + bin], x = radial[bin] - radial[first];
    const double baseline = level + slope * x;
    // The area loses the trapezium between the ends. An empty bin gives its part of that back.
    area += overlap * ((curve.count[bin] != 0 ? curve.intensity[bin] : baseline) - (level + at_end) / 2);
    if (curve.count[bin] == 0) continue;
    const double above = curve.intensity[bin] - baseline, part = overlap * above;
    net += part;
    moment += part * x;
    square += part * x * x;
    height = fmax(height, above);
  }
  const double mean = net > 0 ? moment / net : NAN;
  // The width is the FWHM of a Gaussian with this variance.
  const double results[4] = {area, radial[first] + mean, sqrt(8 * M_LN2 * (square / net - mean * mean)), height};
  for (uint i = 0; i < 4; ++i) {
    if (window.places[i] != UINT_MAX) numbers[(ulong)frame * frame_numbers + first_number + window.places[i]] = results[i];
  }
}
