// Measures a frame's curve in each window. The grid is (frames, windows).

// WindowPlan of daemon/stages/windows/windows_stage.cpp.
typedef struct {
  uint first, last;  // its bins
  uint subtracts_baseline;
  uint places[4];  // of the area, centroid, width and height among a frame's numbers, or UINT_MAX
} Window;

// `overlaps` has the width that each bin shares with each window, as [window][bin]. In `weights` the baseline is
// taken off those.
KERNEL(MAP_LANES) measure_windows(CURVES, uint frames, __global const double* restrict radial,
                                  __global const Window* restrict windows, __global const double* restrict weights,
                                  __global const double* restrict overlaps, __global double* restrict numbers,
                                  uint first_number, uint frame_numbers) {
  const uint frame = get_global_id(0), index = get_group_id(1);
  if (frame >= frames) return;
  const Curve curve = curve_at(values, sums, layout, frame, 0);
  const Window window = windows[index];
  const uint end = window.last - 1;
  double level = 0, slope = 0;
  if (window.subtracts_baseline) {
    level = curve.count[window.first] != 0 ? curve.intensity[window.first] : 0;
    const double at_end = curve.count[end] != 0 ? curve.intensity[end] : 0;
    if (end > window.first) slope = (at_end - level) / (radial[end] - radial[window.first]);
  }
  double area = 0, net = 0, moment = 0, square = 0, height = NAN;
  for (uint bin = window.first; bin < window.last; ++bin) {
    if (curve.count[bin] == 0) continue;
    area += weights[index * layout.bins + bin] * curve.intensity[bin];
    const double x = radial[bin] - radial[window.first], above = curve.intensity[bin] - level - slope * x;
    const double part = overlaps[index * layout.bins + bin] * above;
    net += part;
    moment += part * x;
    square += part * x * x;
    height = fmax(height, above);
  }
  const double mean = net > 0 ? moment / net : NAN;
  // The width is the FWHM of a Gaussian with this variance.
  const double results[4] = {area, radial[window.first] + mean, sqrt(8 * M_LN2 * (square / net - mean * mean)), height};
  for (uint i = 0; i < 4; ++i) {
    if (window.places[i] != UINT_MAX) numbers[(ulong)frame * frame_numbers + first_number + window.places[i]] = results[i];
  }
}
