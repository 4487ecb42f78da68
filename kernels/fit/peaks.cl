// Fits PEAKS pseudo-Voigts on one straight line. A work-item fits one cluster of peaks in one curve, from
// starting values that it finds there. The grid is (frames x sectors, clusters).
//
// The parameters are CENTER, FWHM, AREA and ETA of each peak, and then the line's level and slope.

enum { CENTER, FWHM, AREA, ETA, LEVEL = 4 * PEAKS, SLOPE };

// PeakPlan of daemon/stages/fit/peak_clusters.hpp.
typedef struct {
  double low[4], high[4];
  uint first, last;    // the bins of its cluster
  uint failing;        // Bit i says that the fit fails at the lower limit i, and bit 4 + i at the upper one.
  uint place, values;  // where its results go, and how many they are
  uint unused;
} Peak;

// The bins of a cluster in one curve.
typedef struct {
  Curve curve;
  Noise noise;
  __global const double* x;
  uint first, last;
  double middle;
} Points;

// Gives the model at `x`, and its derivatives times `weight`.
INLINE double model_at(const double* parameters, const double* per_width, double x, double middle, double weight,
                       double* derivatives) {
  double model = fma(parameters[SLOPE], x - middle, parameters[LEVEL]);
  derivatives[LEVEL] = weight;
  derivatives[SLOPE] = weight * (x - middle);
  EACH(peak, PEAKS) {
    const double* own = parameters + 4 * peak;
    const double place = (x - own[CENTER]) * per_width[peak], size = own[AREA] * per_width[peak];
    const Profile profile = pseudo_voigt(place, own[ETA]);
    const double steepness = -weight * size * per_width[peak];
    model = fma(size, profile.value, model);
    derivatives[4 * peak + CENTER] = steepness * profile.by_place;
    derivatives[4 * peak + FWHM] = steepness * fma(place, profile.by_place, profile.value);
    derivatives[4 * peak + AREA] = weight * per_width[peak] * profile.value;
    derivatives[4 * peak + ETA] = weight * size * profile.by_eta;
  }
  return model;
}

// Gives chi2, and fills in J^T r and J^T J.
INLINE double linearize(Points points, const double* parameters, double* gradient, double* normal) {
  double chi2 = 0, per_width[PEAKS], derivatives[PARAMETERS];
  EACH(peak, PEAKS) per_width[peak] = 1 / parameters[4 * peak + FWHM];
  EACH(i, PARAMETERS) gradient[i] = 0;
  EACH(i, TRIANGLE) normal[i] = 0;
  for (uint bin = points.first; bin < points.last; ++bin) {
    const double weight = weight_at(points.curve, points.noise, bin);
    if (weight == 0) continue;
    const double model = model_at(parameters, per_width, points.x[bin], points.middle, weight, derivatives);
    const double residual = weight * (points.curve.intensity[bin] - model);
    chi2 = fma(residual, residual, chi2);
    EACH(row, PARAMETERS) {
      gradient[row] = fma(derivatives[row], residual, gradient[row]);
      EACH(column, row + 1) normal[AT(row, column)] = fma(derivatives[row], derivatives[column], normal[AT(row, column)]);
    }
  }
  return chi2;
}

// Returns whether the fit converged.
INLINE bool descend(Points points, Descent* fit) {
  fit->chi2 = INFINITY;
  fit->damping = 5 * FIRST_DAMPING;
  EACH(i, PARAMETERS) fit->trial[i] = fit->now[i];
  for (uint iteration = 0; iteration < MOST_ITERATIONS; ++iteration) {
    double gradient[PARAMETERS];
    if (judge_step(fit, linearize(points, fit->trial, gradient, fit->factor))) {
      EACH(i, PARAMETERS) fit->gradient[i] = gradient[i];
      EACH(i, TRIANGLE) fit->normal[i] = fit->factor[i];
    }
    if (isinf(fit->chi2) || !propose_step(fit, 2e-6)) return true;
  }
  return false;
}

// Replaces J^T J by J^T R J, where R has the correlations between the bins. They fall along a straight line, to 0 at
// a distance that makes their sum the noise's `overlap`. Past 4 bins the rest is put in as a factor.
INLINE void correlate_bins(Points points, Descent* fit) {
  const double overlap = fmin(points.noise.overlap, 4), whole = fmin(floor(overlap), 3);
  const double reach = whole * (whole + 1) / (2 * whole + 1 - overlap), rest = points.noise.overlap / overlap;
  const double3 share = rest * fmax(1 - (double3)(1, 2, 3) / reach, 0);
  double per_width[PEAKS], now[PARAMETERS], near[PARAMETERS];
  double3 before[PARAMETERS];
  EACH(peak, PEAKS) per_width[peak] = 1 / fit->now[4 * peak + FWHM];
  EACH(i, PARAMETERS) before[i] = 0;
  EACH(i, TRIANGLE) fit->normal[i] *= rest;
  for (uint bin = points.first; bin < points.last; ++bin) {
    model_at(fit->now, per_width, points.x[bin], points.middle, weight_at(points.curve, points.noise, bin), now);
    EACH(i, PARAMETERS) {
      near[i] = share.x * before[i].x + share.y * before[i].y + share.z * before[i].z;
      before[i] = (double3)(now[i], before[i].xy);
    }
    EACH(row, PARAMETERS) EACH(column, row + 1) fit->normal[AT(row, column)] += now[row] * near[column] + near[row] * now[column];
  }
}

// Gives the variance of a quantity from its derivatives, which are overwritten.
INLINE double variance_of(const Descent* fit, double* derivatives) {
  solve(fit->factor, derivatives);
  double sum = 0;
  EACH(row, PARAMETERS) {
    EACH(column, row + 1) sum += (row == column ? 1 : 2) * fit->normal[AT(row, column)] * derivatives[row] * derivatives[column];
  }
  return sum;
}

INLINE double height_of(const double* peak) {
  return peak[AREA] / peak[FWHM] * mix(GAUSSIAN_HEIGHT, LORENTZIAN_HEIGHT, peak[ETA]);
}

// Gives the variance of a peak's parameter, or of its height if `parameter` is 4.
INLINE double peak_variance(const Descent* fit, uint peak, uint parameter) {
  const double* own = fit->now + 4 * peak;
  const double4 of_height = {0, -height_of(own), mix(GAUSSIAN_HEIGHT, LORENTZIAN_HEIGHT, own[ETA]),
                             own[AREA] * (LORENTZIAN_HEIGHT - GAUSSIAN_HEIGHT)};
  const double by[4] = {0, of_height.y / own[FWHM], of_height.z / own[FWHM], of_height.w / own[FWHM]};
  double derivatives[PARAMETERS];
  EACH(i, PARAMETERS) derivatives[i] = i / 4 != peak ? 0 : parameter == 4 ? by[i % 4] : i % 4 == parameter;
  return variance_of(fit, derivatives);
}

// Gives what the model does not explain at a bin, smoothed with its neighbours. It is NaN where there is no data.
INLINE double excess_at(Points points, const double* parameters, uint bin) {
  if (!has_data(points.curve, bin)) return NAN;
  const double x = points.x[bin], own = points.curve.intensity[bin];
  const double before = bin > points.first && has_data(points.curve, bin - 1) ? points.curve.intensity[bin - 1] : own;
  const double after = bin + 1 < points.last && has_data(points.curve, bin + 1) ? points.curve.intensity[bin + 1] : own;
  double excess = (before + 2 * own + after) / 4 - fma(parameters[SLOPE], x - points.middle, parameters[LEVEL]);
  EACH(peak, PEAKS) {
    const double* found = parameters + 4 * peak;
    if (found[AREA] != 0) excess -= found[AREA] / found[FWHM] * pseudo_voigt((x - found[CENTER]) / found[FWHM], found[ETA]).value;
  }
  return excess;
}

// The line goes through the means of the first and the last three points.
INLINE void start_line(Points points, double* parameters) {
  double2 ends[2] = {0, 0};
  EACH(side, 2) {
    for (uint i = 0, taken = 0; i < points.last - points.first && taken < 3; ++i) {
      const uint bin = side == 0 ? points.first + i : points.last - 1 - i;
      if (!has_data(points.curve, bin)) continue;
      ends[side] += (double2)(points.x[bin] - points.middle, points.curve.intensity[bin]) / 3;
      ++taken;
    }
  }
  parameters[SLOPE] = (ends[1].y - ends[0].y) / (ends[1].x - ends[0].x);
  parameters[LEVEL] = ends[0].y - parameters[SLOPE] * ends[0].x;
}

// Gives the distance from the bin `top` to where the excess has fallen to half, in the `direction` 1 or -1.
INLINE double half_width(Points points, const double* parameters, uint top, int direction) {
  const double level = excess_at(points, parameters, top) / 2;
  uint bin = top;
  while (bin + direction - points.first < points.last - points.first) {
    bin += direction;
    if (excess_at(points, parameters, bin) < level) return fabs(points.x[bin] + points.x[bin - direction] - 2 * points.x[top]) / 2;
  }
  return fabs(points.x[bin] - points.x[top]);
}

// The highest excess goes to the peak whose range has its middle nearest, and so on. Peaks whose bit in `dropped`
// is set are held at no area. With `is_broad` they start at a third of their range, in case noise hides their width.
INLINE void start(Points points, __global const Peak* peaks, uint dropped, bool is_broad, Descent* fit) {
  EACH(i, PARAMETERS) {
    fit->low[i] = i < LEVEL ? peaks[i / 4].low[i % 4] : -INFINITY;
    fit->high[i] = i < LEVEL ? peaks[i / 4].high[i % 4] : INFINITY;
    fit->now[i] = i >= LEVEL || i % 4 == AREA ? 0 : i % 4 == ETA ? clamp(0.3, fit->low[i], fit->high[i]) : fit->high[i];
    if (i < LEVEL && (dropped >> i / 4 & 1) != 0) fit->low[i] = fit->high[i] = fit->now[i];
  }
  start_line(points, fit->now);
  for (uint waiting = ~dropped & ((1 << PEAKS) - 1); waiting != 0;) {
    uint top = points.first, chosen = 31 - clz(waiting);
    double highest = -INFINITY;
    for (uint bin = points.first; bin < points.last; ++bin) {
      const double excess = excess_at(points, fit->now, bin), x = points.x[bin];
      if (!(excess > highest)) continue;
      double nearest = INFINITY;
      EACH(peak, PEAKS) {
        const double low = peaks[peak].low[CENTER], high = peaks[peak].high[CENTER], distance = fabs(x - (low + high) / 2);
        const double spacing = fabs(points.x[bin > points.first ? bin - 1 : bin + 1] - x);
        if ((waiting >> peak & 1) == 0 || distance > (high - low + spacing) / 2 || distance >= nearest) continue;
        nearest = distance, highest = excess, top = bin, chosen = peak;
      }
    }
    waiting &= ~(1 << chosen);
    const double left = half_width(points, fit->now, top, -1), right = half_width(points, fit->now, top, 1);
    const double width = is_broad ? fabs(points.x[points.last - 1] - points.x[points.first]) / (3 * PEAKS)
                         : PEAKS > 1 ? 2 * fmin(left, right) : left + right;
    EACH(peak, PEAKS) {
      if (peak != chosen) continue;
      double* own = fit->now + 4 * peak;
      own[CENTER] = clamp(points.x[top], peaks[peak].low[CENTER], peaks[peak].high[CENTER]);
      own[FWHM] = clamp(width, peaks[peak].low[FWHM], peaks[peak].high[FWHM]);
      own[AREA] = clamp(isinf(highest) ? 0 : 1.2 * highest * own[FWHM], peaks[peak].low[AREA], peaks[peak].high[AREA]);
    }
  }
}

// The peaks are listed by the middles of their ranges. This swaps two that are the other way round, if their limits allow.
INLINE void sort_peaks(Descent* fit) {
  for (uint pass = 1; pass < PEAKS; ++pass) {
    for (uint at = 0; at + 4 < LEVEL; at += 4) {
      bool swaps = fit->now[at] > fit->now[at + 4];
      for (uint i = at; i < at + ETA; ++i) {
        swaps &= fit->now[i] == clamp(fit->now[i], fit->low[i + 4], fit->high[i + 4]);
        swaps &= fit->now[i + 4] == clamp(fit->now[i + 4], fit->low[i], fit->high[i]);
      }
      for (uint i = at; swaps && i < at + ETA; ++i) {
        const double kept = fit->now[i];
        fit->now[i] = fit->now[i + 4];
        fit->now[i + 4] = kept;
      }
    }
  }
}

// A peak must be this many errors high, unless its centre and width are fixed.
#define LEAST_SIGNIFICANCE 4

// Gives a peak's state after a descent, and how many errors it is high.
INLINE uint judge_peak(const Descent* fit, __global const Peak* plan, uint peak, double factor, double* significance) {
  const double* own = fit->now + 4 * peak;
  *significance = height_of(own) / sqrt(factor * peak_variance(fit, peak, 4));
  if (isnan(*significance)) *significance = 0;
  const bool is_linear = plan->low[CENTER] == plan->high[CENTER] && plan->low[FWHM] == plan->high[FWHM];
  // A peak that is narrower than a bin has no sure height, however plainly it is there.
  const bool is_spike = (plan->failing >> FWHM & 1) != 0 && own[FWHM] < 2 * plan->low[FWHM] &&
                        own[AREA] * sqrt(fit->normal[AT(4 * peak + AREA, 4 * peak + AREA)] / factor) > 2 * LEAST_SIGNIFICANCE;
  if (!is_linear && !(*significance >= LEAST_SIGNIFICANCE)) return is_spike ? AT_LIMIT : ABSENT;
  uint reached = 0;
  EACH(i, 4) reached |= (own[i] <= plan->low[i] ? 1 : 0) << i | (own[i] >= plan->high[i] ? 16 : 0) << i;
  return (reached & plan->failing) != 0 ? AT_LIMIT : CONVERGED;
}

// A peak's results are `sectors` numbers apart, in the order of `peak_values` in daemon/stages/fit/fit_values.cpp.
KERNEL(MAP_LANES) fit_peaks(CURVES, uint frames, uint sectors, __global const double* restrict radial,
                            __global const Peak* restrict clusters, __global double* restrict numbers,
                            uint first_number, uint frame_numbers) {
  const uint frame = get_global_id(0) / sectors, sector = get_global_id(0) % sectors;
  if (frame >= frames) return;
  __global const Peak* peaks = clusters + get_group_id(1) * PEAKS;
  const Curve curve = curve_at(values, sums, layout, frame, sector);
  const uint first = peaks->first, last = peaks->last;
  const Points points = {curve, noise_of(curve, first, last), radial, first, last, (radial[first] + radial[last - 1]) / 2};

  // A peak that fails is first tried again from a broad start. Then it is dropped, so that it does not spoil the others.
  Descent fit;
  uint states[PEAKS], dropped = 0;
  double factor = 1, reduced_chi2 = NAN;
  EACH(peak, PEAKS) states[peak] = NO_DATA;
  for (uint attempt = 0; points.noise.points >= 5 && dropped != (1 << PEAKS) - 1; ++attempt) {
    start(points, peaks, dropped, attempt == 1, &fit);
    sort_peaks(&fit);
    const int freedom = (int)points.noise.points - (PARAMETERS - (int)popcount(fixed_parameters(&fit)));
    if (freedom < 1) break;
    const bool converged = descend(points, &fit);
    reduced_chi2 = fit.chi2 / freedom;
    factor = variance_factor(points.noise, reduced_chi2, freedom);
    factorize(fit.normal, LEAST_DAMPING, fixed_parameters(&fit), fit.factor);
    if (points.noise.overlap > 1) correlate_bins(points, &fit);
    uint worst = PEAKS;
    double least = INFINITY;
    EACH(peak, PEAKS) {
      if ((dropped >> peak & 1) != 0) continue;
      double significance;
      states[peak] = isfinite(fit.chi2) ? judge_peak(&fit, peaks + peak, peak, factor, &significance) : SINGULAR;
      if (states[peak] == CONVERGED && !converged) states[peak] = OUT_OF_ITERATIONS;
      if (states[peak] == SINGULAR) significance = 0;
      if (states[peak] != CONVERGED && (worst == PEAKS || significance < least)) worst = peak, least = significance;
    }
    if (worst == PEAKS) break;
    if (attempt > 0) dropped |= 1 << worst;
  }

  EACH(peak, PEAKS) {
    const double* own = fit.now + 4 * peak;
    double results[14];
    EACH(i, 14) results[i] = NAN;
    results[0] = states[peak];
    if (states[peak] == CONVERGED) {
      results[1] = reduced_chi2;
      results[2] = fma(fit.now[SLOPE], own[CENTER] - points.middle, fit.now[LEVEL]);
      results[3] = fit.now[SLOPE];
      EACH(i, 5) {
        const uint parameter = i < ETA ? i : 7 - i;  // The height comes before eta.
        results[4 + 2 * i] = parameter == 4 ? height_of(own) : own[parameter % 4];
        results[5 + 2 * i] = sqrt(factor * peak_variance(&fit, peak, parameter));
      }
    }
    __global double* out = numbers + (ulong)frame * frame_numbers + first_number + peaks[peak].place + sector;
    EACH(i, 14) {
      if (i < peaks[peak].values) out[i * sectors] = results[i];
    }
  }
}
