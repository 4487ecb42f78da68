// Finds which phases a curve has, with their cells and shares. A work-group takes one curve.
//
// The phase that explains most of what is left joins the fit, and so on. One that is not significant, or that
// has only its strongest line to show, leaves it again and is absent.

// A phase's amount must be this many errors.
#define LEAST_SIGNIFICANCE 5

// Sets a phase's parameters and limits. One that is not `free` is held where it is.
void set_phase(const Pattern* pattern, uint index, double amount, double width, bool free) {
  __local Descent* fit = &pattern->shared->fit;
  __global const Phase* phase = pattern->phases + index;
  const double spacing = (pattern->q[pattern->bins - 1] - pattern->q[0]) / (pattern->bins - 1);
  const double now[CELL] = {amount, width, 0, 0.3}, low[CELL] = {0, 0.7 * spacing, -0.8, 0};
  const double high[CELL] = {INFINITY, pattern->piece * spacing / 2, 0.8, 1};
  SYNC;
  for (uint i = 0; IS_FIRST_LANE && i < CELL + phase->cell_parameters; ++i) {
    const uint at = phase->first_parameter + i;
    // The fit may go a little past the search, so that a strain at the search's edge is no failure.
    fit->low[at] = i < CELL ? low[i] : -1.1 * phase->max_strain;
    fit->high[at] = i < CELL ? high[i] : 1.1 * phase->max_strain;
    fit->now[at] =
        clamp(i < CELL ? now[i] : pattern->shared->found[index][i - CELL], fit->low[at], fit->high[at]);
    if (!free) fit->low[at] = fit->high[at] = fit->now[at];
  }
  SYNC;
}

// Prepares `variance_of`. The parameters of each phase whose bit in `known` is set count as having no error.
void factorize_for_errors(const Pattern* pattern, ulong known) {
  __local Descent* fit = &pattern->shared->fit;
  SYNC;
  if (IS_FIRST_LANE) {
    ulong held = fixed_parameters(fit);
    for (uint index = 0; index < PHASES; ++index) held |= known << pattern->phases[index].first_parameter;
    factorize(fit->normal, LEAST_DAMPING, held, fit->factor);
  }
  SYNC;
}

// Gives the variance of a quantity, whose derivatives are in `trial`, for a noise of 1. Only the first lane
// may call it.
double variance_of(__local Descent* fit) {
  EACH(i, PARAMETERS) fit->gradient[i] = fit->trial[i];
  solve(fit->factor, fit->trial);
  double sum = 0;
  EACH(i, PARAMETERS) sum += fit->gradient[i] * fit->trial[i];
  return sum;
}

double parameter_variance(__local Descent* fit, uint parameter) {
  EACH(i, PARAMETERS) fit->trial[i] = i == parameter;
  return variance_of(fit);
}

// Gives how many errors a fitted phase's amount is, or 0 if its other lines contradict its strongest.
double significance_of(const Pattern* pattern, uint index, double noise_variance) {
  __local Descent* fit = &pattern->shared->fit;
  const uint first = pattern->phases[index].first_parameter;
  __global const double* shape = pattern->derivatives + (first + AMOUNT) * pattern->bins;
  const double amount = fit->now[first + AMOUNT];
  double highest = -INFINITY, square = 0, misfit = 0;
  uint top = 0;
  FOR_LANES(bin, pattern->bins) {
    if (shape[bin] > highest) highest = shape[bin], top = bin;
  }
  top = best_of_lanes(pattern->shared, highest, top);
  FOR_LANES(bin, pattern->bins) {
    if (fabs(pattern->q[bin] - pattern->q[top]) < 3 * fit->now[first + WIDTH]) continue;
    square = fma(shape[bin], shape[bin], square);
    misfit = fma(shape[bin], pattern->residual[bin], misfit);
  }
  square = sum_lanes(pattern->shared, square);
  const double shortfall = -sum_lanes(pattern->shared, misfit) / square;
  const double variance =
      sum_lanes(pattern->shared, IS_FIRST_LANE ? parameter_variance(fit, first + AMOUNT) : 0);
  const bool is_contradicted =
      shortfall > 0.75 * amount && shortfall * shortfall * square > 9 * noise_variance;
  return is_contradicted || !(variance > 0) ? 0 : amount * rsqrt(variance * noise_variance);
}

// The results are in the order of `values_of_phase` in daemon/stages/phases/phase_plan.cpp.
void write_phase(const Pattern* pattern, uint index, uint state, double reduced_chi2, double noise_variance,
                 __global double* out) {
  __local Descent* fit = &pattern->shared->fit;
  __global const Phase* phase = pattern->phases + index;
  const uint first = phase->first_parameter, count = phase->cell_parameters;
  double strains[6], cell[6], metric[6], total = 0;
  strains_of(phase, fit->now, UINT_MAX, strains);
  strained_cell(phase, strains, cell);
  for (uint i = 0; i < count; ++i) {
    if (state == CONVERGED && fabs(strains[i]) >= fit->high[first + CELL + i]) state = AT_LIMIT;
  }
  for (uint i = 0; i < 8 + 2 * count; ++i) out[i] = NAN;
  out[0] = state;
  if (state == ABSENT) out[2] = out[4] = 0;
  if (state != CONVERGED) return;
  out[1] = reduced_chi2;
  for (uint other = 0; other < PHASES; ++other)
    total += fit->now[pattern->phases[other].first_parameter + AMOUNT];
  const double amount = fit->now[first + AMOUNT], volume = metric_of(phase, strains, metric);
  EACH(i, PARAMETERS) fit->trial[i] = 0;
  for (uint other = 0; other < PHASES; ++other)
    fit->trial[pattern->phases[other].first_parameter + AMOUNT] =
        ((other == index ? total : 0) - amount) / (total * total);
  out[2] = amount / total;
  out[3] = sqrt(noise_variance * variance_of(fit));
  out[4] = amount;
  out[5] = sqrt(noise_variance * parameter_variance(fit, first + AMOUNT));
  EACH(i, PARAMETERS) fit->trial[i] = 0;
  for (uint i = 0; i < count; ++i) {
    strains_of(phase, fit->now, i, strains);
    fit->trial[first + CELL + i] = (metric_of(phase, strains, metric) - volume) / STRAIN_STEP;
  }
  out[6] = volume;
  out[7] = sqrt(noise_variance * variance_of(fit));
  for (uint i = 0, next = 0; i < 6; ++i) {
    if (phase->cell_parameter[i] != (int)next) continue;
    const double error = sqrt(noise_variance * parameter_variance(fit, first + CELL + next));
    out[8 + 2 * next] = i < 3 ? cell[i] : degrees(acos(cell[i]));
    out[9 + 2 * next] = i < 3 ? phase->cell[i] * error : degrees(error * rsqrt(1 - cell[i] * cell[i]));
    ++next;
  }
}

// Gives the phase, of those in `untried`, that would lower chi2 most, and sets its `amount`. It is PHASES if
// none would matter. Of two that explain the same lines, the less strained wins. `left` holds the residual
// meanwhile.
uint next_phase(const Pattern* pattern, Search* search, __global double* left, uint untried,
                double noise_variance, double* amount) {
  FOR_LANES(bin, pattern->bins) left[bin] = pattern->residual[bin];
  uint chosen = PHASES;
  double highest = 0;
  for (uint index = 0; index < PHASES; ++index) {
    if ((untried >> index & 1) == 0) continue;
    __global const Phase* phase = pattern->phases + index;
    search_cell(pattern, search, index);
    set_phase(pattern, index, 0, search->width, false);
    evaluate(pattern, pattern->shared->fit.now, 1 << index);
    __global const double* shape = pattern->derivatives + (phase->first_parameter + AMOUNT) * pattern->bins;
    const double along = dot_product(pattern, shape, left), square = dot_product(pattern, shape, shape);
    const double strain = pattern->shared->found[index][0] / phase->max_strain, gain = along * along / square;
    if (!(along > 0 && gain > 9 * noise_variance && gain * (1 - 0.3 * fabs(strain)) > highest)) continue;
    chosen = index, highest = gain * (1 - 0.3 * fabs(strain)), *amount = along / square;
  }
  return chosen;
}

// The bin with the lowest q is `first`, and the next lies in the `direction` 1 or -1. Each group has
// `work_step` numbers of `work`.
KERNEL(MAP_LANES)
fit_phases(CURVES, uint first, int direction, uint bins, uint piece, __global const double* q,
           __global const double* bin_at, __global const Phase* phases, __global const PowderLine* lines,
           __global double* work, uint work_step, __global double* numbers, uint first_number,
           uint frame_numbers) {
  __local Shared shared;
  const uint frame = get_group_id(0), lowest = min(first, first + direction * (bins - 1));
  const Curve curve = curve_at(values, sums, layout, frame, 0);
  const Noise noise = noise_of(curve, lowest, lowest + bins);
  work += (ulong)frame * work_step;
  numbers += (ulong)frame * frame_numbers + first_number;
  const Pattern pattern = {phases,
                           lines,
                           q,
                           bins,
                           piece,
                           work,
                           work + bins,
                           work + 4 * bins,
                           work + 9 * bins,
                           work + 10 * bins,
                           (__global PlacedLine*)(work + (10 + PARAMETERS) * bins),
                           &shared};
  Search search = {bin_at, work + 5 * bins, work + 6 * bins, 0};
  FOR_LANES(i, bins) {
    const double weight = weight_at(curve, noise, first + direction * i);
    pattern.weight[i] = weight;
    pattern.data[i] = weight == 0 ? 0 : weight * curve.intensity[first + direction * i];
  }
  FOR_LANES(i, PHASES * 6) shared.found[i / 6][i % 6] = 0;
  SYNC;
  const double freedom = noise.points - make_basis(&pattern) - PARAMETERS;
  for (uint index = 0; index < PHASES; ++index) set_phase(&pattern, index, 0, 0, false);

  // Without errors, the noise is taken to be at least the rounding of the curve's numbers.
  const double rounding = 1e-12 * dot_product(&pattern, pattern.data, pattern.data) / noise.points;
  uint active = 0, untried = (1 << PHASES) - 1;
  bool converged = true;
  double reduced_chi2 = NAN, noise_variance = NAN;
  while (freedom >= 1) {
    converged = descend(&pattern, active);
    reduced_chi2 = shared.fit.chi2 / freedom;
    noise_variance = fmax(noise.overlap * variance_factor(noise, reduced_chi2, freedom), rounding);
    // Weak lines do not show their tails, which leaves their area unsure however plainly they are there.
    factorize_for_errors(&pattern, 1 << WIDTH | 1 << WIDTH_SLOPE | 1 << MIX);
    uint weakest = PHASES;
    double least = LEAST_SIGNIFICANCE, amount = 0;
    for (uint index = 0; index < PHASES; ++index) {
      const double significance =
          (active >> index & 1) != 0 ? significance_of(&pattern, index, noise_variance) : INFINITY;
      if (!(significance >= least)) weakest = index, least = significance;
    }
    if (weakest != PHASES) {
      active &= ~(1 << weakest);
      set_phase(&pattern, weakest, 0, 0, false);
      continue;
    }
    if (untried == 0 || !(noise_variance > 0)) break;
    prepare_search(&pattern, &search, sqrt(noise.least_sigma > 0 ? fmin(noise_variance, 9) : noise_variance));
    const uint next = next_phase(&pattern, &search, work + 8 * bins, untried, noise_variance, &amount);
    if (next == PHASES) break;
    untried &= ~(1 << next);
    active |= 1 << next;
    set_phase(&pattern, next, amount, search.width, true);
  }
  if (freedom >= 1) factorize_for_errors(&pattern, 0);
  for (uint index = 0; IS_FIRST_LANE && index < PHASES; ++index) {
    const uint state = !(freedom >= 1)              ? NO_DATA
                       : !isfinite(reduced_chi2)    ? SINGULAR
                       : (active >> index & 1) == 0 ? ABSENT
                       : converged                  ? CONVERGED
                                                    : OUT_OF_ITERATIONS;
    write_phase(&pattern, index, state, reduced_chi2, noise_variance, numbers + phases[index].place);
  }
}
