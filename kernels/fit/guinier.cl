// Fits Guinier's law, ln I = ln I(0) - (q Rg)^2 / 3, in a range that it finds. A work-item takes one curve.
//
// From a first bin, the range grows until q Rg passes `max_qrg`. The first bin moves up, past a beam stop's shadow
// or the scattering of aggregates, until the range is straight.

#define LEAST_POINTS 5
// A range counts as straight if its slope changes by less than this share from end to end; a sphere's does by 0.08.
// If none is, the straightest is taken, unless its slope changes by more than the second share.
#define STRAIGHT 0.15
#define USABLE 0.5

// Weighted sums over points (u, y), where u is q^2 less that of the first point, and y is ln I.
typedef struct {
  double u[5], yu[3], yy;  // by the power of u
  uint points;
} Moments;

typedef struct {
  double level, slope, level_variance, slope_variance, covariance, chi2;
} Line;

INLINE Line line_through(const Moments* sums) {
  const double inverse = 1 / (sums->u[0] * sums->u[2] - sums->u[1] * sums->u[1]);
  Line line = {0, 0, sums->u[2] * inverse, sums->u[0] * inverse, -sums->u[1] * inverse, 0};
  line.level = line.level_variance * sums->yu[0] + line.covariance * sums->yu[1];
  line.slope = line.covariance * sums->yu[0] + line.slope_variance * sums->yu[1];
  line.chi2 = fmax(sums->yy - line.level * sums->yu[0] - line.slope * sums->yu[1], 0);
  return line;
}

INLINE double factor_of(Noise noise, Line line, uint points) {
  return noise.overlap * variance_factor(noise, line.chi2 / (points - 2), points - 2);
}

// Gives the share by which the slope changes over `span`, beyond what noise explains.
INLINE double bend_of(const Moments* sums, Line line, Noise noise, double span) {
  const double level = line.level_variance * sums->u[2] + line.covariance * sums->u[3];
  const double slope = line.covariance * sums->u[2] + line.slope_variance * sums->u[3];
  const double weight = sums->u[4] - level * sums->u[2] - slope * sums->u[3];
  const double curvature = (sums->yu[2] - level * sums->yu[0] - slope * sums->yu[1]) / weight;
  const double scatter = noise.least_sigma > 0 ? 1 : fmax(line.chi2 - curvature * curvature * weight, 0) / (sums->points - 3);
  return curvature * curvature * weight < 9 * noise.overlap * scatter ? 0 : fabs(2 * curvature * span / line.slope);
}

// Gives the sums of the longest range from the bin `start`, and sets `end` to its last bin. It has no points if
// there is no such range.
INLINE Moments grow_range(Curve curve, Noise noise, __global const double* q, uint start, uint last, double max_qrg, uint* end) {
  Moments sums = {{0}, {0}, 0, 0}, kept = sums;
  for (uint bin = start; bin < last; ++bin) {
    if (!has_data(curve, bin)) continue;
    const double intensity = curve.intensity[bin];
    if (intensity <= 0) break;
    const double root = intensity * weight_at(curve, noise, bin), u = q[bin] * q[bin] - q[start] * q[start];
    const double y = log(intensity / curve.intensity[start]);
    double term = root * root;
    sums.yy += term * y * y;
    for (uint power = 0; power < 5; ++power, term *= u) {
      sums.u[power] += term;
      if (power < 3) sums.yu[power] += term * y;
    }
    if (++sums.points < LEAST_POINTS) continue;
    const Line line = line_through(&sums);
    const bool is_falling = line.slope < -5 * sqrt(line.slope_variance * factor_of(noise, line, sums.points));
    if (!is_falling) continue;
    if (-3 * line.slope * q[bin] * q[bin] > max_qrg * max_qrg) break;
    kept = sums;
    *end = bin;
  }
  return kept;
}

// The results are in the order of `guinier_values` in daemon/stages/fit/fit_values.cpp.
KERNEL(MAP_LANES) fit_guinier(CURVES, uint frames, uint sectors, __global const double* restrict q, uint first, uint last,
                              double max_qrg, __global double* restrict numbers, uint place, uint frame_numbers) {
  const uint frame = get_global_id(0) / sectors, sector = get_global_id(0) % sectors;
  if (frame >= frames) return;
  const Curve curve = curve_at(values, sums, layout, frame, sector);
  const Noise noise = noise_of(curve, first, last);
  double results[8] = {noise.points < LEAST_POINTS ? NO_DATA : ABSENT, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
  while (first < last && !has_data(curve, first)) ++first;
  double least_bend = USABLE;
  for (uint start = first; start + LEAST_POINTS <= last && least_bend >= STRAIGHT; start += 1 + (start - first) / 8) {
    if (!has_data(curve, start)) continue;
    uint end = start;
    const Moments moments = grow_range(curve, noise, q, start, last, max_qrg, &end);
    if (moments.points == 0) continue;
    const Line line = line_through(&moments);
    const double rg = sqrt(-3 * line.slope), factor = factor_of(noise, line, moments.points), origin = -q[start] * q[start];
    // The range must cover the upper part of the law's, and its first point must lie on the line, at y = 0.
    if (q[start] > 0.7 * q[end]) continue;
    const double first_error = 1 / (curve.intensity[start] * weight_at(curve, noise, start));
    const bool starts_off = fabs(line.level) > 0.02 + 3 * first_error * sqrt(noise.least_sigma > 0 ? 1 : factor);
    const double bend = fmax(bend_of(&moments, line, noise, q[end] * q[end] + origin), starts_off ? STRAIGHT + fabs(line.level) : 0);
    if (!(bend < least_bend)) continue;
    least_bend = bend;
    const double i0 = curve.intensity[start] * exp(line.level + line.slope * origin);
    const double i0_variance = line.level_variance + origin * (2 * line.covariance + origin * line.slope_variance);
    const double found[8] = {CONVERGED, line.chi2 / (moments.points - 2), rg, 1.5 * sqrt(factor * line.slope_variance) / rg,
                             i0, i0 * sqrt(factor * i0_variance), q[start], q[end]};
    for (uint i = 0; i < 8; ++i) results[i] = found[i];
  }
  for (uint i = 0; i < 8; ++i) numbers[(ulong)frame * frame_numbers + place + i * sectors + sector] = results[i];
}
