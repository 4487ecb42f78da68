// Finds a phase's cell in what the other phases leave unexplained, closely enough for a fit to start from.
//
// Cells are drawn evenly from the box of allowed strains. Each scores by how much of the residual lies at its
// strongest lines, once that is smoothed over the distance between two draws. The box then shrinks around the best.

// The residual in the form in which the search reads it.
typedef struct {
  __global const double* bin_at;  // the bin, with its fraction, at each of 2 x bins even steps of q
  __global double* twice_summed;  // the compressed residual, summed twice over the bins
  __global double* response;      // at those steps of q
  double width;                   // the FWHM in q of the residual's highest peak
} Search;

INLINE double interpolated(__global const double* table, uint size, double place) {
  place = clamp(place, 0.0, size - 1.0);
  const uint before = min((uint)place, size - 2);
  return mix(table[before], table[before + 1], place - before);
}

// The residual is compressed, so that weak lines count beside strong ones. `scatter` is its noise.
void prepare_search(const Pattern* pattern, Search* search, double scatter) {
  const uint bins = pattern->bins;
  __global const double *residual = pattern->residual, *weight = pattern->weight;
  double highest = -INFINITY;
  uint top = 0;
  FOR_LANES(bin, bins) {
    const double z = residual[bin] / scatter;
    search->twice_summed[bin] = z * rsqrt(sqrt(1 + z * z));
    const double smooth = residual[max(bin, 1U) - 1] + residual[bin] + residual[min(bin + 1, bins - 1)];
    if (smooth > highest && weight[bin] > 0) highest = smooth, top = bin;
  }
  top = best_of_lanes(pattern->shared, highest, top);
  uint low = top, high = top;
  while (low > 0 && residual[low] * weight[top] > residual[top] * weight[low] / 2) --low;
  while (high + 1 < bins && residual[high] * weight[top] > residual[top] * weight[high] / 2) ++high;
  search->width = (pattern->q[high] - pattern->q[low]) * (high > low ? (high - low - 0.8) / (high - low) : 0);
  if (IS_FIRST_LANE) {
    double once = 0, twice = 0;
    for (uint bin = 0; bin < bins; ++bin) {
      twice += once;
      once += search->twice_summed[bin];
      search->twice_summed[bin] = twice;
    }
  }
  SYNC;
}

// Gives the residual's mean under a triangle that reaches `reach` bins to each side, or less at the curve's ends.
INLINE double triangle_mean(const Search* search, uint bins, double bin, double reach) {
  reach = fmin(reach, fmin(bin, bins - 1 - bin));
  if (reach < 1) return 0;
  return (interpolated(search->twice_summed, bins, bin - reach) - 2 * interpolated(search->twice_summed, bins, bin) +
          interpolated(search->twice_summed, bins, bin + reach)) / (reach * reach);
}

// The response is the residual smoothed over the share `blur` of q, less its wider surroundings.
void respond(const Pattern* pattern, const Search* search, double blur) {
  const uint bins = pattern->bins, steps = 2 * bins;
  const double low = pattern->q[0], step = (pattern->q[bins - 1] - low) / (steps - 1);
  FOR_LANES(i, steps) {
    const uint next = max(i, 1U);
    const double bin = search->bin_at[i], bins_per_q = (search->bin_at[next] - search->bin_at[next - 1]) / step;
    const double reach = fmax(1.5, hypot(search->width, blur * (low + i * step)) * bins_per_q);
    search->response[i] = triangle_mean(search, bins, bin, reach) - triangle_mean(search, bins, bin, 3 * reach);
  }
  SYNC;
}

// Gives the cell parameters of one draw around `middle`. The first draws only scale the cell, as heat nearly does.
// The others step by irrational numbers, which fills a box of any dimension evenly.
INLINE void draw(__global const Phase* phase, uint number, const double* middle, double box, double* strains) {
  const double irrational[6] = {0.6180339887498949, 0.4142135623730951, 0.7320508075688772,
                                0.6457513110645906, 0.3166247903553998, 0.6055512754639891};
  const uint lengths = phase->cell_parameter[2] > phase->cell_parameter[1] ? phase->cell_parameter[2] + 1 : phase->cell_parameter[1] + 1;
  for (uint i = 0; i < 6; ++i) {
    const bool scales = number < 64;
    const double turn = 0.5 + number * irrational[scales ? 0 : i], share = 2 * (turn - floor(turn)) - 1;
    const double change = i >= phase->cell_parameters ? 0 : i < lengths ? share : scales ? 0 : share / 2;
    strains[i] = clamp(fma(box, change, middle[i]), -phase->max_strain, phase->max_strain);
  }
}

// Leaves the cell parameters in `found`.
void search_cell(const Pattern* pattern, const Search* search, uint index) {
  __global const Phase* phase = pattern->phases + index;
  const uint dimensions = phase->cell_parameters, steps = 2 * pattern->bins;
  const double low = pattern->q[0], per_step = (steps - 1) / (pattern->q[pattern->bins - 1] - low);
  double middle[6] = {0}, strains[6], metric[6], box = phase->max_strain;
  for (uint round = 0; round < (dimensions == 1 ? 1 : dimensions == 2 ? 3 : 7); ++round, box *= dimensions == 2 ? 0.25 : 0.55) {
    const uint draws = dimensions == 1 ? 256 : dimensions == 2 ? (round == 0 ? 1024 : 256) : round == 0 ? 8192 : 1024;
    respond(pattern, search, 1.5 * box * pow((double)draws, -1.0 / dimensions));
    double highest = -INFINITY;
    uint best = 0;
    FOR_LANES(number, draws) {
      draw(phase, number, middle, box, strains);
      metric_of(phase, strains, metric);
      double score = 0;
      for (uint strong = 0; strong < phase->strong; ++strong) {
        __global const PowderLine* line = pattern->lines + phase->first_strong + strong;
        double square = 0;
        for (uint i = 0; i < 6; ++i) square = fma(line->terms[i], metric[i], square);
        score = fma(line->area, interpolated(search->response, steps, (sqrt(fmax(square, 0)) - low) * per_step), score);
      }
      if (score > highest) highest = score, best = number;
    }
    draw(phase, best_of_lanes(pattern->shared, highest, best), middle, box, strains);
    for (uint i = 0; i < 6; ++i) middle[i] = strains[i];
  }
  for (uint i = 0; IS_FIRST_LANE && i < 6; ++i) pattern->shared->found[index][i] = middle[i];
  SYNC;
}
