// The powder pattern of PHASES phases, and its fit to one curve. A work-group takes one curve, and all its lanes
// call each function here.
//
// A phase is a sum of pseudo-Voigt lines, whose relative areas are fixed. Its parameters are AMOUNT, the lines' WIDTH
// in q at the middle of the range, the WIDTH_SLOPE by which that changes towards the ends, their MIX, and then one
// for each free parameter of the cell: the strain of a length, or the change of an angle's cosine.
//
// The background is a parabola in each of several pieces of the curve. It has no parameters here: the curve, the
// model and its derivatives all lose the part that such parabolas can explain.

enum { AMOUNT, WIDTH, WIDTH_SLOPE, MIX, CELL };

// A line is cut off at so many FWHMs from its centre.
#define REACH 12

// PhasePlan and LinePlan of daemon/stages/phases/phase_plan.hpp.
typedef struct {
  double cell[6];  // a, b, c, and the cosines of the angles
  double max_strain;
  int cell_parameter[6];  // which of its `cell_parameters` changes each of those, or -1
  uint cell_parameters, first_parameter;
  uint first_line, lines;    // They are sorted by q.
  uint first_strong, strong;  // copies of its strongest lines, for the search
  uint place, unused;         // where its results go
} Phase;

typedef struct {
  double terms[6];  // h^2, k^2, l^2, 2kl, 2hl and 2hk, times 4 pi^2
  double q, area;   // in the CIF's cell
} PowderLine;

// A line in the cell that is being tried.
typedef struct {
  double q, per_width, place;  // `place` goes from -1 to 1 over the range
  double by_cell[6];           // the derivatives of q
} PlacedLine;

// What the lanes of a group share.
typedef struct {
  Descent fit;
  double metric[PHASES][7][6];  // the reciprocal metric, and its derivative by each cell parameter
  double lanes[MAP_LANES];
  double found[PHASES][6];  // the cell parameters that the search gave
  uint goes_on;
} Shared;

// One curve, by rising q. All arrays but `q` are working memory, and those after `weight` are weighted by it.
typedef struct {
  __global const Phase* phases;
  __global const PowderLine* lines;
  __global const double* q;
  uint bins, piece;
  __global double *weight, *basis, *data, *residual, *derivatives;  // The last follow `residual`, one after the other.
  __global PlacedLine* placed;
  __local Shared* shared;
} Pattern;

#define FOR_LANES(i, count) for (uint i = get_local_id(0); i < (count); i += MAP_LANES)
#define IS_FIRST_LANE (get_local_id(0) == 0)
#if MAP_LANES == 1
#define SYNC
#else
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

double sum_lanes(__local Shared* shared, double value) {
  shared->lanes[get_local_id(0)] = value;
  SYNC;
  double sum = 0;
  for (uint lane = 0; lane < MAP_LANES; ++lane) sum += shared->lanes[lane];
  SYNC;
  return sum;
}

// Each lane gives its highest score and the index that has it. This returns the lowest index with the highest of all.
uint best_of_lanes(__local Shared* shared, double score, uint index) {
  shared->lanes[get_local_id(0)] = score;
  SYNC;
  double highest = -INFINITY;
  for (uint lane = 0; lane < MAP_LANES; ++lane) highest = fmax(highest, shared->lanes[lane]);
  SYNC;
  shared->lanes[get_local_id(0)] = score == highest ? index : UINT_MAX;
  SYNC;
  double lowest = UINT_MAX;
  for (uint lane = 0; lane < MAP_LANES; ++lane) lowest = fmin(lowest, shared->lanes[lane]);
  SYNC;
  return lowest == UINT_MAX ? 0 : (uint)lowest;
}

INLINE void strained_cell(__global const Phase* phase, const double* strains, double* cell) {
  for (uint i = 0; i < 6; ++i) {
    const double strain = phase->cell_parameter[i] < 0 ? 0 : strains[phase->cell_parameter[i]];
    cell[i] = i < 3 ? phase->cell[i] * (1 + strain) : phase->cell[i] + strain;
  }
}

// Fills in the reciprocal metric, in the order of a line's terms, and gives the cell's volume.
INLINE double metric_of(__global const Phase* phase, const double* strains, double* metric) {
  double cell[6];
  strained_cell(phase, strains, cell);
  const double shape = 1 - cell[3] * cell[3] - cell[4] * cell[4] - cell[5] * cell[5] + 2 * cell[3] * cell[4] * cell[5];
  for (uint i = 0; i < 3; ++i) {
    const uint j = (i + 1) % 3, k = (i + 2) % 3;
    metric[i] = (1 - cell[3 + i] * cell[3 + i]) / (cell[i] * cell[i] * shape);
    metric[3 + i] = (cell[3 + j] * cell[3 + k] - cell[3 + i]) / (cell[j] * cell[k] * shape);
  }
  return cell[0] * cell[1] * cell[2] * sqrt(shape);
}

#define STRAIN_STEP 1e-7

// Copies a phase's cell parameters, with STRAIN_STEP added to the one at `changed`, if there is one.
INLINE void strains_of(__global const Phase* phase, __local const double* parameters, uint changed, double* strains) {
  for (uint i = 0; i < 6; ++i)
    strains[i] = i < phase->cell_parameters ? parameters[phase->first_parameter + CELL + i] + (i == changed ? STRAIN_STEP : 0) : 0;
}

// Takes the background's part out of `count` arrays that follow each other.
void remove_background(const Pattern* pattern, __global double* arrays, uint count) {
  const uint bins = pattern->bins, pieces = (bins + pattern->piece - 1) / pattern->piece;
  __global const double* basis = pattern->basis;
  FOR_LANES(item, count * pieces) {
    __global double* array = arrays + item / pieces * bins;
    const uint first = item % pieces * pattern->piece, last = min(first + pattern->piece, bins);
    double3 parts = 0;
    for (uint i = first; i < last; ++i) parts = fma(vload3(i, basis), array[i], parts);
    for (uint i = first; i < last; ++i) {
      const double3 part = parts * vload3(i, basis);
      array[i] -= part.x + part.y + part.z;
    }
  }
  SYNC;
}

// Makes the weighted powers 0 to 2 of q orthonormal within each piece. Gives how many of them the data can tell apart.
double make_basis(const Pattern* pattern) {
  __global double* basis = pattern->basis;
  uint count = 0;
  FOR_LANES(piece, (pattern->bins + pattern->piece - 1) / pattern->piece) {
    const uint first = piece * pattern->piece, last = min(first + pattern->piece, pattern->bins);
    for (uint power = 0; power < 3; ++power) {
      double before = 0, norm = 0;
      for (uint i = first; i < last; ++i) {
        basis[3 * i + power] = power == 0 ? pattern->weight[i] : basis[3 * i + power - 1] * (pattern->q[i] - pattern->q[first]);
        before += basis[3 * i + power] * basis[3 * i + power];
      }
      for (uint lower = 0; lower < power; ++lower) {
        double part = 0;
        for (uint i = first; i < last; ++i) part += basis[3 * i + power] * basis[3 * i + lower];
        for (uint i = first; i < last; ++i) basis[3 * i + power] -= part * basis[3 * i + lower];
      }
      for (uint i = first; i < last; ++i) norm += basis[3 * i + power] * basis[3 * i + power];
      const double scale = norm > 1e-20 * before ? rsqrt(norm) : 0;
      for (uint i = first; i < last; ++i) basis[3 * i + power] *= scale;
      count += scale > 0;
    }
  }
  return sum_lanes(pattern->shared, count);
}

void place_lines(const Pattern* pattern, __local const double* parameters, uint active) {
  __local Shared* shared = pattern->shared;
  FOR_LANES(item, PHASES * 7) {
    __global const Phase* phase = pattern->phases + item / 7;
    if ((active >> item / 7 & 1) == 0 || item % 7 > phase->cell_parameters) continue;
    double strains[6], metric[6];
    strains_of(phase, parameters, item % 7 - 1, strains);
    metric_of(phase, strains, metric);
    for (uint i = 0; i < 6; ++i) shared->metric[item / 7][item % 7][i] = metric[i];
  }
  SYNC;
  const double low = pattern->q[0], high = pattern->q[pattern->bins - 1];
  for (uint index = 0; index < PHASES; ++index) {
    __global const Phase* phase = pattern->phases + index;
    __local const double* own = parameters + phase->first_parameter;
    FOR_LANES(number, (active >> index & 1) != 0 ? phase->lines : 0) {
      __global const PowderLine* line = pattern->lines + phase->first_line + number;
      __global PlacedLine* placed = pattern->placed + phase->first_line + number;
      for (uint changed = 0; changed <= phase->cell_parameters; ++changed) {
        double square = 0;
        for (uint i = 0; i < 6; ++i) square = fma(line->terms[i], shared->metric[index][changed][i], square);
        if (changed == 0) placed->q = sqrt(square);
        if (changed > 0) placed->by_cell[changed - 1] = (sqrt(square) - placed->q) / STRAIN_STEP;
      }
      placed->place = clamp((2 * line->q - low - high) / (high - low), -1.0, 1.0);
      placed->per_width = 1 / (own[WIDTH] * fma(own[WIDTH_SLOPE], placed->place, 1));
    }
  }
  SYNC;
}

// Writes a phase's derivatives at a bin, and gives its part of the model.
INLINE double add_phase(const Pattern* pattern, __global const Phase* phase, __local const double* own, uint bin) {
  const double q = pattern->q[bin], weight = pattern->weight[bin];
  const double reach = REACH * own[WIDTH] * (1 + fabs(own[WIDTH_SLOPE])), play = 1 + 3 * phase->max_strain;
  __global const PowderLine* lines = pattern->lines + phase->first_line;
  uint number = 0;
  for (uint end = phase->lines; number < end;) {
    const uint middle = (number + end) / 2;
    if (lines[middle].q * play < q - reach) number = middle + 1; else end = middle;
  }
  const Profile edge = pseudo_voigt(REACH, own[MIX]);
  double sums[CELL + 6] = {0};
  for (; number < phase->lines && lines[number].q < (q + reach) * play; ++number) {
    __global const PlacedLine* placed = pattern->placed + phase->first_line + number;
    const double place = (q - placed->q) * placed->per_width;
    if (!(fabs(place) < REACH)) continue;
    const Profile profile = pseudo_voigt(place, own[MIX]);
    const double size = lines[number].area * placed->per_width, value = profile.value - edge.value;
    const double by_log_width = -size * fma(place, profile.by_place, value), by_q = -size * placed->per_width * profile.by_place;
    sums[AMOUNT] = fma(size, value, sums[AMOUNT]);
    sums[WIDTH] += by_log_width;
    sums[WIDTH_SLOPE] = fma(by_log_width, placed->place * placed->per_width, sums[WIDTH_SLOPE]);
    sums[MIX] = fma(size, profile.by_eta - edge.by_eta, sums[MIX]);
#pragma unroll
    for (uint i = 0; i < 6; ++i) {
      if (i < phase->cell_parameters) sums[CELL + i] = fma(by_q, placed->by_cell[i], sums[CELL + i]);
    }
  }
  sums[WIDTH] /= own[WIDTH];
  sums[WIDTH_SLOPE] *= own[WIDTH];
#pragma unroll
  for (uint i = 0; i < CELL + 6; ++i) {
    if (i < CELL + phase->cell_parameters)
      pattern->derivatives[(phase->first_parameter + i) * pattern->bins + bin] = weight * sums[i] * (i == AMOUNT ? 1 : own[AMOUNT]);
  }
  return weight * own[AMOUNT] * sums[AMOUNT];
}

double dot_product(const Pattern* pattern, __global const double* one, __global const double* other) {
  double sum = 0;
  FOR_LANES(bin, pattern->bins) sum = fma(one[bin], other[bin], sum);
  return sum_lanes(pattern->shared, sum);
}

// Computes the residual and the derivatives of the phases whose bit in `active` is set, and gives chi2.
double evaluate(const Pattern* pattern, __local const double* parameters, uint active) {
  place_lines(pattern, parameters, active);
  FOR_LANES(bin, pattern->bins) {
    double residual = pattern->data[bin];
    for (uint index = 0; index < PHASES; ++index) {
      __global const Phase* phase = pattern->phases + index;
      if ((active >> index & 1) != 0) {
        residual -= add_phase(pattern, phase, parameters + phase->first_parameter, bin);
        continue;
      }
      for (uint i = 0; i < CELL + phase->cell_parameters; ++i) pattern->derivatives[(phase->first_parameter + i) * pattern->bins + bin] = 0;
    }
    pattern->residual[bin] = residual;
  }
  SYNC;
  remove_background(pattern, pattern->residual, 1 + PARAMETERS);
  return dot_product(pattern, pattern->residual, pattern->residual);
}

// Fills in J^T J and J^T r from the latest evaluation. Each lane takes whole sums, so their order is fixed.
void linearize(const Pattern* pattern) {
  __local Descent* fit = &pattern->shared->fit;
  const uint bins = pattern->bins;
  FOR_LANES(item, TRIANGLE + PARAMETERS) {
    uint row = 0;
    while (AT(row + 1, 0) <= item) ++row;
    const uint column = item - AT(row, 0);
    __global const double* one = pattern->derivatives + column * bins;
    __global const double* other = row == PARAMETERS ? pattern->residual : pattern->derivatives + row * bins;
    const bool is_needed = fit->low[column] != fit->high[column] && (row == PARAMETERS || fit->low[row] != fit->high[row]);
    double8 sums = 0;
    uint bin = is_needed ? 0 : bins;
    for (; bin + 8 <= bins; bin += 8) sums = fma(vload8(0, one + bin), vload8(0, other + bin), sums);
    for (; bin < bins; ++bin) sums.s0 = fma(one[bin], other[bin], sums.s0);
    const double4 folded = sums.lo + sums.hi;
    *(row == PARAMETERS ? fit->gradient + column : fit->normal + item) = folded.x + folded.y + folded.z + folded.w;
  }
  SYNC;
}

// Fits the active phases from where they are, and leaves the evaluation of the result. Returns whether it converged.
bool descend(const Pattern* pattern, uint active) {
  __local Shared* shared = pattern->shared;
  __local Descent* fit = &shared->fit;
  if (IS_FIRST_LANE) {
    fit->chi2 = INFINITY;
    fit->damping = 5 * FIRST_DAMPING;
    EACH(i, PARAMETERS) fit->trial[i] = fit->now[i];
  }
  SYNC;
  bool is_current = false, converged = false;
  for (uint iteration = 0; iteration < MOST_ITERATIONS && !converged; ++iteration) {
    const double chi2 = evaluate(pattern, fit->trial, active);
    is_current = chi2 < fit->chi2;
    SYNC;
    if (is_current) linearize(pattern);
    if (IS_FIRST_LANE) {
      judge_step(fit, chi2);
      shared->goes_on = isfinite(fit->chi2) && propose_step(fit, 1e-5);
    }
    SYNC;
    converged = shared->goes_on == 0;
  }
  if (!is_current) evaluate(pattern, fit->now, active);
  SYNC;
  return converged;
}
