// The first step of integration with the ELL layout, a padded look-up table. integrate_bins is the second.
//
// A work-group takes one tile (daemon/stages/integrate/ell.hpp) through GROUP_FRAMES frames, two at a time.
// Each lane keeps ELL_DEPTH entries of one bin in registers for all that time, so a frame costs only its own
// pixels:
//   1. lanes stage the tile's quads as (first frame, second frame) in local memory,
//      with NaN for an invalid pixel; the loads for the next two frames are then started;
//   2. each lane sums its entries;
//   3. a lane for each *segment*, the adjacent lanes of one bin, adds their sums and stores them in its slot.
// As in integrate_tiles, normalization and count are constants unless a signal comes out as NaN; then the
// lane sums again over the valid pixels only, and negates the variance to say that `recomputed` has the two.

#define ELL_TILE_QUADS (ELL_LANES * ELL_QUADS)
#define ELL_PLACES (4 * ELL_TILE_QUADS)
#define ELL_ZEROS 16  // extra places, one in each bank, that hold zero for padding entries

typedef struct {
  uint slot;                 // the slot of the segment that this lane adds up in step 3
  ushort first_lane, lanes;  // that segment's lanes; `lanes` is 0 if there is none
  float normalization, count;  // summed over this lane's own entries
} EllLane;

// The halves of a quad lie apart, so that adjacent lanes store to adjacent lines.
INLINE void stage_quad(uint4 first, uint4 second, PixelRule rule, uint dtype, __local float4* lines) {
  const uint4 both = first | second;
  float4 a, b;
  if ((both.x | both.y | both.z | both.w) < rule.plain) {
    a = convert_float4(as_int4(first));
    b = convert_float4(as_int4(second));
  } else {
    a = values_of_quad(first, rule, dtype);
    b = values_of_quad(second, rule, dtype);
  }
  lines[0] = (float4)(a.x, b.x, a.y, b.y);
  lines[ELL_TILE_QUADS] = (float4)(a.z, b.z, a.w, b.w);
}

INLINE void stage_image(__global const float* restrict image, uint pixels, uint quad, __local float* places) {
#pragma unroll
  for (uint i = 0; i < 4; ++i)
    places[i / 2 * 2 * ELL_TILE_QUADS + i % 2] = image[min(4 * quad + i, pixels - 1)];
}

typedef struct {
  uint offsets[ELL_DEPTH];  // in bytes, among the staged pairs
  float weights[ELL_DEPTH];
} EllRow;

#define STAGED_PAIR(staged, offset) (*(__local const float2*)((__local const uchar*)(staged) + (offset)))
#define STAGED_IMAGE(image, offset) (*(__local const float*)((__local const uchar*)(image) + (offset) / 2))

// `sums` has the signals of both frames, and then their variances. The weight is applied twice, since keeping
// its square would take a register.
INLINE float4 add_pair(float4 sums, float2 raw, float dark, float weight, float least_variance) {
  return (float4)(fma((float2)weight, raw - dark, sums.lo),
                  fma((float2)weight, weight * fmax(raw, least_variance), sums.hi));
}

INLINE float4 sum_row(const EllRow* row, __local const float4* staged, __local const float* darks,
                      bool has_dark, float least_variance) {
  float4 sums = 0;
#pragma unroll
  for (uint i = 0; i < ELL_DEPTH; ++i) {
    const float dark = has_dark ? STAGED_IMAGE(darks, row->offsets[i]) : 0;
    sums = add_pair(sums, STAGED_PAIR(staged, row->offsets[i]), dark, row->weights[i], least_variance);
  }
  return sums;
}

// A tile's entries are 16-byte lines, stored as [line][lane]. The weights come first, four to a line, and
// then the offsets, eight to a line.
#define ELL_LINES (ELL_DEPTH / 4 + ELL_DEPTH / 8)

INLINE void load_row(__global const uint4* restrict lines, EllRow* row) {
#pragma unroll
  for (uint i = 0; i < ELL_DEPTH / 4; ++i) vstore4(as_float4(lines[i * ELL_LANES]), i, row->weights);
#pragma unroll
  for (uint i = 0; i < ELL_DEPTH / 8; ++i) {
    const uint4 packed = lines[(ELL_DEPTH / 4 + i) * ELL_LANES];
    vstore4(unpack_quad(packed, 2), 2 * i, row->offsets);
    vstore4(unpack_quad(packed.zwzw, 2), 2 * i + 1, row->offsets);
  }
}

// For the frames whose signal is NaN, sums again without the invalid pixels, and sets their part of
// `constants`. It reloads the entries from global memory, so that this rare path takes no registers from the
// usual one.
INLINE float4 resum_row(float4 sums, float4* constants, __global const uint4* restrict lines,
                        __local const float4* staged, __local const float* darks, bool has_dark,
                        __local const float* normalizations, float least_variance) {
  float4 valid = 0, shares = 0;
#pragma unroll 2
  for (uint i = 0; i < ELL_DEPTH; ++i) {
    const float weight = ((__global const float*)(lines + i / 4 * ELL_LANES))[i % 4];
    const uint offset = ((__global const ushort*)(lines + (ELL_DEPTH / 4 + i / 8) * ELL_LANES))[i % 8];
    const float2 raw = STAGED_PAIR(staged, offset);
    const float4 added =
        add_pair(valid, raw, has_dark ? STAGED_IMAGE(darks, offset) : 0, weight, least_variance);
    valid = raw.xyxy == raw.xyxy ? added : valid;
    const float2 share = raw == raw ? (float2)weight : (float2)0;
    shares = (float4)(fma(share, (float2)STAGED_IMAGE(normalizations, offset), shares.lo), shares.hi + share);
  }
  const int4 kept = sums.xyxy == sums.xyxy;
  *constants = kept ? *constants : shares;
  return kept ? sums : (float4)(valid.lo, -valid.hi);
}

INLINE void store_segment(EllLane segment, __local const float4* sums, __local const float4* constants,
                          __global float2* restrict partial, __global float2* restrict recomputed) {
  float4 total = 0;
  int2 signs = 0;
  for (uint i = segment.first_lane; i < segment.first_lane + segment.lanes; ++i) {
    const float4 part = sums[i];
    total += (float4)(part.lo, fabs(part.hi));
    signs |= as_int2(part.hi);
  }
  partial[0] = total.lo;
  partial[GROUP_FRAMES / 2] = signs < 0 ? -total.hi : total.hi;
  if ((signs.x | signs.y) >= 0) return;
  total = 0;
  for (uint i = segment.first_lane; i < segment.first_lane + segment.lanes; ++i) total += constants[i];
  recomputed[0] = total.lo;
  recomputed[GROUP_FRAMES / 2] = total.hi;
}

// The parameters are in the order of integrate_tiles', so that the host launches both alike.
#define ELL_PARAMETERS                                                                                       \
  __global const uchar *restrict dense, ulong stride, uint frames, uint dtype, uint rows, uint columns,      \
      PixelRule rule, float least_variance, __global const float *restrict dark,                             \
      __global const float *restrict normalization, __global const uint *restrict tiles,                     \
      __global const EllLane *restrict lanes, __global const uint4 *restrict entries, uint slots,            \
      __global float2 *restrict partial, __global float2 *restrict recomputed

INLINE void integrate_ell(ELL_PARAMETERS, uint width, bool has_dark, __local float4* staged,
                          __local float4* sums, __local float4* constants, __local float* darks,
                          __local float* normalizations) {
  const uint lane = get_local_id(0), groups = (frames + GROUP_FRAMES - 1) / GROUP_FRAMES;
  const uint group = (uint)get_group_id(0) % groups, tile = (uint)get_group_id(0) / groups;
  const uint last = min((uint)GROUP_FRAMES, frames - group * GROUP_FRAMES) - 1;
  dense += group * GROUP_FRAMES * stride;
  entries += (ulong)tile * ELL_LINES * ELL_LANES + lane;
  uint quads[ELL_QUADS];
  uint4 first[ELL_QUADS], second[ELL_QUADS];
  EllRow row;
  load_row(entries, &row);
  const EllLane mine = lanes[tile * ELL_LANES + lane];
#pragma unroll
  for (uint i = 0; i < ELL_QUADS; ++i) {
    quads[i] = tiles[tile * ELL_TILE_QUADS + i * ELL_LANES + lane];
    first[i] = load_quad(dense, quads[i], width);
    second[i] = load_quad(dense + min(1U, last) * stride, quads[i], width);
    stage_image(normalization, rows * columns, quads[i], normalizations + 2 * (i * ELL_LANES + lane));
    if (has_dark) stage_image(dark, rows * columns, quads[i], darks + 2 * (i * ELL_LANES + lane));
  }
  if (lane < ELL_ZEROS) {
    ((__local float2*)staged)[ELL_PLACES + lane] = 0;
    normalizations[ELL_PLACES + lane] = 0;
    if (has_dark) darks[ELL_PLACES + lane] = 0;
  }
  bool changed = true;  // `constants[lane]` does not hold the usual values
  for (uint frame = 0; frame <= last; frame += 2) {
#pragma unroll
    for (uint i = 0; i < ELL_QUADS; ++i) {
      stage_quad(unpack_quad(first[i], width), unpack_quad(second[i], width), rule, dtype,
                 staged + i * ELL_LANES + lane);
    }
#pragma unroll
    for (uint i = 0; i < ELL_QUADS; ++i) {
      first[i] = load_quad(dense + min(frame + 2, last) * stride, quads[i], width);
      second[i] = load_quad(dense + min(frame + 3, last) * stride, quads[i], width);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 own = sum_row(&row, staged, darks, has_dark, least_variance);
    const bool invalid = own.x != own.x || own.y != own.y;
    if (invalid || changed) {
      float4 usual = (float4)((float2)mine.normalization, (float2)mine.count);
      if (invalid)
        own = resum_row(own, &usual, entries, staged, darks, has_dark, normalizations, least_variance);
      constants[lane] = usual;
      changed = invalid;
    }
    sums[lane] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    const ulong place = ((ulong)group * slots + mine.slot) * GROUP_FRAMES + frame / 2;
    if (mine.lanes > 0) store_segment(mine, sums, constants, partial + place, recomputed + place);
  }
}

// The grid is (groups of frames, tiles) flattened. There is a kernel for each pixel width, with and without a
// dark, so that each needs few registers.
#define DEFINE_INTEGRATE_ELL(name, width, has_dark)                                                          \
  KERNEL(ELL_LANES) name(ELL_PARAMETERS) {                                                                   \
    __local float4 staged[(ELL_PLACES + ELL_ZEROS) / 2], sums[ELL_LANES], constants[ELL_LANES];              \
    __local float darks[has_dark ? ELL_PLACES + ELL_ZEROS : 1], normalizations[ELL_PLACES + ELL_ZEROS];      \
    integrate_ell(dense, stride, frames, dtype, rows, columns, rule, least_variance, dark, normalization,    \
                  tiles, lanes, entries, slots, partial, recomputed, width, has_dark, staged, sums,          \
                  constants, darks, normalizations);                                                         \
  }
DEFINE_INTEGRATE_ELL(integrate_lut8, 1, false)
DEFINE_INTEGRATE_ELL(integrate_lut16, 2, false)
DEFINE_INTEGRATE_ELL(integrate_lut32, 4, false)
DEFINE_INTEGRATE_ELL(integrate_lut8_dark, 1, true)
DEFINE_INTEGRATE_ELL(integrate_lut16_dark, 2, true)
DEFINE_INTEGRATE_ELL(integrate_lut32_dark, 4, true)
