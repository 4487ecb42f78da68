// Integrates single pixels into curves, through matrices stored by pixel (daemon/stages/integrate/csc.hpp).
//
// Each bin has four *sums*, which say how the frame differs from one of valid zeros. A lit pixel adds to the
// signal and the variance; an invalid one takes its share out of all four. The *totals* are the sums of a
// frame whose pixels are all invalid, so a frame's curve is its sums less the totals.
//
// A term is a float, and a sum is a fixed-point number that spans the whole range of floats. It has DIGITS
// *digits* of 32 bits, each kept in 64 so that no carry is needed. A term adds to one or two of them with
// integer atomics. Sums are therefore exact and the same in any order, and an invalid pixel cancels its part
// of the totals to the last bit.
//   sparse_totals  makes the totals, once for each set of matrices
//   sparse_curves  turns the sums of a batch into patterns, and leaves them zero for the next batch
//
// Sums lie as [frame][sum][digit][bin], with the bins of all curves side by side, and the totals like one
// frame. Patterns lie as [frame][array][bin], with the arrays of include/scatterd/patterns.hpp.

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

enum { SIGNAL, VARIANCE, NORMALIZATION, COUNT, SUMS };

// The unit of digit d is 2^(32 d - 160). So nearly every weight, as a single photon adds it, lies within the
// digit below 1 and takes one atomic.
#define DIGITS 9

// DeviceCurve of daemon/stages/sparse/device_curves.hpp.
typedef struct {
  ulong first_word;  // of its matrix among the records
  uint width;
  uint first_bin, bins;
  uint has_errors;
  float least_variance, empty;
} Curve;

// All curves of a plan. `dark` may be null.
typedef struct {
  __global const Curve* each;
  __global const uint* records;
  __global const float* normalization;
  __global const float* dark;
  uint count, bins;
} Curves;

// `sums` points to the bin's first digit. Terms below the least normal float are dropped.
INLINE void add_term(__global long* sums, uint bins, uint sum, float term) {
  const uint bits = as_uint(term), exponent = min(bits >> 23 & 255, 254U);
  if (exponent == 0) return;
  const uint position = exponent + 10;
  const ulong shifted = (ulong)(bits & 0x7FFFFF | 0x800000) << position % 32;
  const long low = shifted & 0xFFFFFFFF, high = shifted >> 32;
  __global long* digit = sums + (sum * DIGITS + position / 32) * bins;
  if (low != 0) atom_add(digit, term < 0 ? -low : low);
  if (high != 0) atom_add(digit + bins, term < 0 ? -high : high);
}

INLINE __global const uint* record_of(Curves curves, Curve curve, uint pixel) {
  return curves.records + curve.first_word + (ulong)pixel * (1 + curve.width);
}

INLINE void add_valid_pixel(Curves curves, uint pixel, float value, __global long* sums) {
#pragma unroll 1
  for (uint i = 0; i < curves.count; ++i) {
    const Curve curve = curves.each[i];
    __global const uint* record = record_of(curves, curve, pixel);
    __global long* first = sums + curve.first_bin + record[0];
    const float variance = curve.has_errors ? max(value - curve.least_variance, 0.0f) : 0;
#pragma unroll 1
    for (uint k = 0; k < curve.width; ++k) {
      const float weight = as_float(record[1 + k]);
      add_term(first + k, curves.bins, SIGNAL, weight * value);
      add_term(first + k, curves.bins, VARIANCE, weight * weight * variance);
    }
  }
}

INLINE void add_invalid_pixel(Curves curves, uint pixel, __global long* sums) {
#pragma unroll 1
  for (uint i = 0; i < curves.count; ++i) {
    const Curve curve = curves.each[i];
    __global const uint* record = record_of(curves, curve, pixel);
    __global long* first = sums + curve.first_bin + record[0];
#pragma unroll 1
    for (uint k = 0; k < curve.width; ++k) {
      const float weight = as_float(record[1 + k]);
      if (weight == 0) continue;
      if (curves.dark != 0) add_term(first + k, curves.bins, SIGNAL, weight * curves.dark[pixel]);
      add_term(first + k, curves.bins, VARIANCE, -weight * weight * curve.least_variance);
      add_term(first + k, curves.bins, NORMALIZATION, -weight * curves.normalization[pixel]);
      add_term(first + k, curves.bins, COUNT, -weight);
    }
  }
}

KERNEL(MAP_LANES) sparse_totals(__global const Curve* restrict each, uint count, uint bins,
                                __global const uint* restrict records,
                                __global const float* restrict normalization,
                                __global const float* restrict dark, uint pixels, __global long* totals) {
  const Curves curves = {each, records, normalization, dark, count, bins};
  FOR_SHARE(pixel, pixels) add_invalid_pixel(curves, pixel, totals);
}

// Gives the sums of a bin less its totals, and sets them to zero. All loads come before the first store, so
// that they are under way together.
INLINE void take_sums(__global long* restrict sums, __global const long* restrict totals, uint bins,
                      double* values) {
  ulong used = 0;
#pragma unroll
  for (uint sum = 0; sum < SUMS; ++sum) {
    double unit = 0x1p-160;
    values[sum] = 0;
#pragma unroll
    for (uint i = 0; i < DIGITS; ++i, unit *= 0x1p32) {
      const uint row = sum * DIGITS + i;
      const long digit = sums[row * bins];
      values[sum] += (double)(digit - totals[row * bins]) * unit;
      used |= (ulong)(digit != 0) << row;
    }
  }
  for (; used != 0; used &= used - 1) sums[(63 - clz(used & -used)) * bins] = 0;
}

// A lane takes one bin of one frame. `bins` counts those of all curves.
KERNEL(MAP_LANES) sparse_curves(__global const FrameEntry* restrict table, Curve curve, uint bins,
                                __global long* restrict sums, __global const long* restrict totals,
                                __global float* restrict patterns, uint first_float, uint frame_floats) {
  const uint bin = get_global_id(0);
  const size_t frame = get_group_id(1);
  if (bin >= curve.bins) return;
  sums += frame * SUMS * DIGITS * bins + curve.first_bin + bin;
  totals += curve.first_bin + bin;
  double values[SUMS];
  take_sums(sums, totals, bins, values);
  const double signal = values[SIGNAL], variance = values[VARIANCE], divisor = values[NORMALIZATION];

  const float monitor = table[frame].monitor;
  const double normalization = divisor * monitor, scale = monitor == 0 ? NAN : 1 / normalization;
  __global float* arrays = patterns + first_float + frame * frame_floats + bin;
  arrays[0] = divisor != 0 ? signal * scale : curve.empty;
  arrays[curve.bins] = !curve.has_errors ? 0 : divisor != 0 ? sqrt(variance) * scale : curve.empty;
  arrays[2 * curve.bins] = signal;
  arrays[3 * curve.bins] = variance;
  arrays[4 * curve.bins] = normalization;
  arrays[5 * curve.bins] = values[COUNT];
}
