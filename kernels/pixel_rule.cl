// Tests for which pixels are valid. Each kernel that reads dense frames applies them itself, and has the
// static corrections in its own tables, so no corrected frame is ever stored.
//
// Integers are compared as integers: a float cannot tell 2^32 - 1 from 2^32 - 100.

// PixelRule of daemon/calibration/pixel_rule.hpp. An integer x is valid if x - lowest <= span and x -
// first_dummy >= dummies, both modulo 2^32. For floats, `lowest` and `span` hold the bits of the least and
// the greatest valid value, and `first_dummy` and `dummies` those of the dummy and its delta. `plain` allows
// a fast path: it is a power of two such that all integers in [0, plain) are valid, or 0.
typedef struct {
  uint lowest, span, first_dummy, dummies, plain;
} PixelRule;

// These take a scalar or a vector, as `load_pixel` gives it, and have the result of a comparison.
#define INTEGER_IN_RANGE(bits, rule) ((bits) - (rule).lowest <= (rule).span)
#define INTEGER_NO_DUMMY(bits, rule) ((bits) - (rule).first_dummy >= (rule).dummies)
#define FLOAT_IN_RANGE(value, rule) ((value) >= as_float((rule).lowest) & (value) <= as_float((rule).span))
#define FLOAT_NO_DUMMY(value, rule) \
  !(fabs((value) - as_float((rule).first_dummy)) <= as_float((rule).dummies))

// The value of a pixel as `load_pixel` gives it, or NaN if it is not kept.
INLINE float valid_value(uint bits, PixelRule rule, uint dtype) {
  if (dtype == FLOAT32) {
    return FLOAT_IN_RANGE(as_float(bits), rule) & FLOAT_NO_DUMMY(as_float(bits), rule) ? as_float(bits) : NAN;
  }
  const float value = dtype == UINT32 ? (float)bits : (float)(int)bits;
  return INTEGER_IN_RANGE(bits, rule) & INTEGER_NO_DUMMY(bits, rule) ? value : NAN;
}

// A *quad* is four adjacent pixels, the first at a multiple of four. This loads it still packed, into the
// first `width` words.
INLINE uint4 load_quad(__global const uchar* frame, uint quad, uint width) {
  if (width == 4) return ((__global const uint4*)frame)[quad];
  if (width == 2) return (uint4)(((__global const uint2*)frame)[quad], 0, 0);
  return (uint4)(((__global const uint*)frame)[quad], 0, 0, 0);
}

INLINE uint4 unpack_quad(uint4 words, uint width) {
  if (width == 4) return words;
  if (width == 2) return words.xxyy >> (uint4)(0, 16, 0, 16) & 0xFFFF;
  return words.xxxx >> (uint4)(0, 8, 16, 24) & 0xFF;
}

INLINE float4 values_of_quad(uint4 bits, PixelRule rule, uint dtype) {
  if (dtype == INT8) bits = as_uint4(as_int4(bits << 24) >> 24);
  if (dtype == INT16) bits = as_uint4(as_int4(bits << 16) >> 16);
  return (float4)(valid_value(bits.x, rule, dtype), valid_value(bits.y, rule, dtype),
                  valid_value(bits.z, rule, dtype), valid_value(bits.w, rule, dtype));
}

INLINE float4 valid_quad(__global const uchar* frame, uint quad, PixelRule rule, uint dtype) {
  return values_of_quad(unpack_quad(load_quad(frame, quad, width_of(dtype)), width_of(dtype)), rule, dtype);
}

// Which of a quad's pixels are outside the masks; `usable` has a bit for each pixel, and none for padding.
INLINE int4 usable_in_quad(__global const uint* restrict usable, uint quad) {
  return (usable[quad / 8] >> quad % 8 * 4 & (uint4)(1, 2, 4, 8)) != 0;
}
