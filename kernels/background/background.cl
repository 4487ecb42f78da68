// Subtracts a background from each bin of each frame, and adds the variances. The grid is (bins, frames).
//
// `background` has an intensity and a variance for each bin, or is null. A frame's curve is multiplied by the first
// of its `factors`, and the background by the second.
KERNEL(MAP_LANES) subtract_background(CURVES, uint bins, __global const double2* restrict background,
                                      __global const double2* restrict factors, __global float* restrict subtracted) {
  const uint frame = get_group_id(1);
  const Curve curve = curve_at(values, sums, layout, frame, 0);
  const double2 factor = factors[frame];
  subtracted += (ulong)frame * 2 * bins;
  FOR_SHARE(bin, bins) {
    const double2 other = background ? background[bin] : (double2)(0, 0);
    const double own = curve.count[bin] != 0 ? factor.x : NAN, sigma = own * curve.sigma[bin];
    subtracted[bin] = own * curve.intensity[bin] - factor.y * other.x;
    subtracted[bins + bin] = curve.has_errors ? sqrt(sigma * sigma + factor.y * factor.y * other.y) : 0;
  }
}
