// The steps of Levenberg-Marquardt with box limits, for PARAMETERS numbers in the address space SPACE.
//
// A symmetric matrix is stored as its lower triangle, row by row. A parameter that is fixed has equal limits.

#define TRIANGLE (PARAMETERS * (PARAMETERS + 1) / 2)
#define AT(row, column) ((row) * ((row) + 1) / 2 + (column))
// Small matrices stay in registers if their loops are unrolled.
#if PARAMETERS <= 6
#define EACH(i, count) _Pragma("unroll") for (uint i = 0; i < (count); ++i)
#else
#define EACH(i, count) for (uint i = 0; i < (count); ++i)
#endif

#define MOST_ITERATIONS 60
#define FIRST_DAMPING 1e-3
// The damping with which errors are computed. It keeps those of a parameter that has no effect finite.
#define LEAST_DAMPING 1e-13

// Factors `normal`, with its diagonal raised by the share `damping`, as L D L^T. The diagonal of `factor` gets 1 / D.
// The parameters whose bit in `held` is set get 0 there, which leaves them out.
INLINE void factorize(SPACE const double* normal, double damping, ulong held, SPACE double* factor) {
  EACH(row, PARAMETERS) {
    EACH(column, row) {
      double sum = normal[AT(row, column)];
      EACH(k, column) sum = fma(-factor[AT(row, k)], factor[AT(column, k)], sum);
      factor[AT(row, column)] = sum;
    }
    double pivot = normal[AT(row, row)] * (1 + damping);
    EACH(k, row) {
      const double scaled = factor[AT(row, k)] * factor[AT(k, k)];
      pivot = fma(-scaled, factor[AT(row, k)], pivot);
      factor[AT(row, k)] = scaled;
    }
    pivot = fmax(pivot, LEAST_DAMPING * normal[AT(row, row)]);
    factor[AT(row, row)] = (held >> row & 1) == 0 && pivot > 0 ? 1 / pivot : 0;
  }
}

// Multiplies `vector` by the inverse of the matrix that was factored.
INLINE void solve(SPACE const double* factor, SPACE double* vector) {
  EACH(row, PARAMETERS) EACH(k, row) vector[row] = fma(-factor[AT(row, k)], vector[k], vector[row]);
  EACH(row, PARAMETERS) vector[row] *= factor[AT(row, row)];
  EACH(i, PARAMETERS) {
    const uint row = PARAMETERS - 1 - i;
    EACH(k, row) vector[k] = fma(-factor[AT(row, k)], vector[row], vector[k]);
  }
}

// A fit between two of its steps. `gradient` is J^T r and `normal` is J^T J, for the residuals r and their
// derivatives J at `now`.
typedef struct {
  double now[PARAMETERS], low[PARAMETERS], high[PARAMETERS], trial[PARAMETERS], gradient[PARAMETERS];
  double normal[TRIANGLE], factor[TRIANGLE];
  double chi2, damping;
} Descent;

INLINE ulong fixed_parameters(SPACE const Descent* fit) {
  ulong fixed = 0;
  EACH(i, PARAMETERS) fixed |= (ulong)(fit->low[i] == fit->high[i]) << i;
  return fixed;
}

// Sets `trial`. It returns false if that would lower chi2 by less than the share `tolerance`: the fit has converged.
INLINE bool propose_step(SPACE Descent* fit, double tolerance) {
  ulong held = fixed_parameters(fit);
  EACH(i, PARAMETERS) {
    fit->trial[i] = fit->gradient[i];
    held |= (ulong)(fit->gradient[i] < 0 ? fit->now[i] <= fit->low[i] : fit->now[i] >= fit->high[i]) << i;
  }
  factorize(fit->normal, fit->damping, held, fit->factor);
  solve(fit->factor, fit->trial);
  double gain = 0;
  EACH(i, PARAMETERS) {
    gain = fma(fit->trial[i], fit->gradient[i], gain);
    fit->trial[i] = fmin(fmax(fit->now[i] + fit->trial[i], fit->low[i]), fit->high[i]);
  }
  return gain * (1 + fit->damping) > tolerance * fit->chi2 && fit->damping < 1e6;
}

// Moves to `trial` if its chi2 is lower, and says whether it did.
INLINE bool judge_step(SPACE Descent* fit, double chi2) {
  const bool is_better = chi2 < fit->chi2;
  fit->damping = is_better ? fit->damping / 5 : fmax(10 * fit->damping, 1e-2);
  if (!is_better) return false;
  fit->chi2 = chi2;
  EACH(i, PARAMETERS) fit->now[i] = fit->trial[i];
  return true;
}

// A pseudo-Voigt of area 1 and FWHM 1 is eta Lorentzians and 1 - eta Gaussians. These are their heights.
#define LORENTZIAN_HEIGHT M_2_PI
#define GAUSSIAN_HEIGHT 0.9394372786996513

typedef struct {
  double value, by_place, by_eta;  // The last two are derivatives.
} Profile;

// `place` is the distance from the centre, in FWHMs.
INLINE Profile pseudo_voigt(double place, double eta) {
  const double square = place * place, bell = 1 / fma(4, square, 1);
  const double lorentzian = LORENTZIAN_HEIGHT * bell;
  const double gaussian = square < 9 ? GAUSSIAN_HEIGHT * exp(-4 * M_LN2 * square) : 0;
  const Profile profile = {fma(eta, lorentzian - gaussian, gaussian),
                           -8 * place * fma(eta * lorentzian, bell, (1 - eta) * M_LN2 * gaussian), lorentzian - gaussian};
  return profile;
}
