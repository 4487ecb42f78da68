// Which pixels of a frame count. The tests here are used by the kernels that read the dense frames, so that
// no corrected frame is ever stored; the static corrections are in their tables.
//
// Integers are compared as integers: a float cannot tell 2^32 - 1 from 2^32 - 100.

// PixelRule of daemon/correct/rule.hpp. An integer is kept if it is at most `span` above `lowest`, and not
// less than `dummies` above `first_dummy`, all modulo 2^32. For floats, `lowest` and `span` are the bits of
// the least and the greatest value kept, `first_dummy` and `dummies` those of the dummy and its delta.
// Every integer from 0 up to, but without, the power of two `plain` is kept; it is 0 if there is no such range.
typedef struct {
  uint lowest, span, first_dummy, dummies, plain;
} PixelRule;

// These take a scalar or a vector, as `load_pixel` gives it, and have the result of a comparison.
#define INTEGER_IN_RANGE(bits, rule) ((bits) - (rule).lowest <= (rule).span)
#define INTEGER_NO_DUMMY(bits, rule) ((bits) - (rule).first_dummy >= (rule).dummies)
#define FLOAT_IN_RANGE(value, rule) ((value) >= as_float((rule).lowest) & (value) <= as_float((rule).span))
#define FLOAT_NO_DUMMY(value, rule) !(fabs((value) - as_float((rule).first_dummy)) <= as_float((rule).dummies))

// The value of a pixel as `load_pixel` gives it, or NaN if it is not kept.
INLINE float valid_value(uint bits, PixelRule rule, uint dtype) {
  if (dtype == FLOAT32) {
    return FLOAT_IN_RANGE(as_float(bits), rule) & FLOAT_NO_DUMMY(as_float(bits), rule) ? as_float(bits) : NAN;
  }
  const float value = dtype == UINT32 ? (float)bits : (float)(int)bits;
  return INTEGER_IN_RANGE(bits, rule) & INTEGER_NO_DUMMY(bits, rule) ? value : NAN;
}
