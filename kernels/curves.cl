// How the stages that need only curves read them. A cake is a curve for each of its sectors.

// CurveLayout of daemon/stages/curve_batch.hpp. `values` holds the intensity and sigma, less the background if
// there is one, and `sums` is the integration's own record. All places are counted in floats.
typedef struct {
  uint values_step, intensity, sigma;
  uint sums_step, count, signal, variance;
  uint bins;  // along the radial axis
  uint has_errors;
  uint shares_pixels;  // Pixels are split among bins, and their variance is Poisson's.
} CurveLayout;

#define CURVES __global const float *values, __global const float *sums, CurveLayout layout

typedef struct {
  __global const float *intensity, *sigma, *count, *signal, *variance;
  bool has_errors, shares_pixels;
} Curve;

INLINE Curve curve_at(CURVES, uint frame, uint sector) {
  values += (ulong)frame * layout.values_step + sector * layout.bins;
  sums += (ulong)frame * layout.sums_step + sector * layout.bins;
  const Curve curve = {values + layout.intensity, values + layout.sigma, sums + layout.count,
                       sums + layout.signal,      sums + layout.variance, layout.has_errors != 0,
                       layout.shares_pixels != 0};
  return curve;
}

// FitState of daemon/stages/fit/fit_values.hpp.
enum { CONVERGED, OUT_OF_ITERATIONS, SINGULAR, NO_DATA, ABSENT, AT_LIMIT };

INLINE bool has_data(Curve curve, uint bin) {
  return curve.count[bin] != 0 && isfinite(curve.intensity[bin]) && (!curve.has_errors || isfinite(curve.sigma[bin]));
}

// What a fit needs to know of the noise in some bins.
typedef struct {
  uint points;
  // A bin with no counts has a sigma of 0, and gets this instead. It is 0 if the bins have no errors at all.
  double least_sigma;
  // A split pixel adds to several bins, so their errors are correlated. This is the sum of a bin's correlations
  // with all bins. For weights c and counts n that is sum(c n) / sum(c^2 n).
  double overlap;
} Noise;

INLINE Noise noise_of(Curve curve, uint first, uint last) {
  Noise noise = {0, INFINITY, 1};
  double signal = 0, variance = 0;
  for (uint bin = first; bin < last; ++bin) {
    if (!has_data(curve, bin)) continue;
    ++noise.points;
    if (curve.has_errors && curve.sigma[bin] > 0 && curve.sigma[bin] < noise.least_sigma) noise.least_sigma = curve.sigma[bin];
    if (!curve.shares_pixels) continue;
    signal += curve.signal[bin];
    variance += curve.variance[bin];
  }
  if (isinf(noise.least_sigma)) noise.least_sigma = 0;
  if (signal > variance && variance > 0) noise.overlap = signal / variance;
  return noise;
}

// Gives 1 / sigma, or 0 for a bin with no data.
INLINE double weight_at(Curve curve, Noise noise, uint bin) {
  if (!has_data(curve, bin)) return 0;
  return noise.least_sigma == 0 ? 1 : 1 / (curve.sigma[bin] > 0 ? curve.sigma[bin] : noise.least_sigma);
}

// Gives the factor for a fit's variances. It is the reduced chi2 if the bins have no errors, or if chi2 is more
// than three standard deviations too high, which shows a poor model.
INLINE double variance_factor(Noise noise, double reduced_chi2, double freedom) {
  return noise.least_sigma == 0 || reduced_chi2 > 1 + 3 * sqrt(2 * noise.overlap / freedom) ? reduced_chi2 : 1;
}
