// Helpers for all kernels. The files of kernels/ are concatenated into one program, this one first.
//
// A batch lies on the device as a table with a FrameEntry for each frame, and as dense frames: row-major
// pixels of the frames' own type, `stride` bytes apart.
//
// Sizes in capitals are the members of Tuning, in daemon/base/opencl/tuning.hpp. A *_LANES is the size of a
// work-group. On a GPU the lanes divide the group's work; on a CPU most groups have one lane, which uses
// vectors.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// Only an explicit fma fuses, so that two ways of computing a sum give the same bits.
#pragma OPENCL FP_CONTRACT OFF

#define KERNEL(lanes) __kernel __attribute__((reqd_work_group_size(lanes, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define PASTE_NOW(a, b) a##b
#define PASTE(a, b) PASTE_NOW(a, b)

// Dtype of include/scatterd/frame.hpp.
enum { UINT8, INT8, UINT16, INT16, UINT32, INT32, FLOAT32 };

// Fault and FrameEntry of daemon/stages/decode/dense_frames.hpp.
enum { NO_FAULT, UNREAD, CUT_VALUE, WRONG_COUNT, BAD_BLOCK };

typedef struct {
  uint offset, bytes;        // of the encoded frame in the input
  uint first_piece, pieces;  // its tiles (byte-offset) or blocks (LZ4) among those of the batch
  float monitor;
  uint fault;
  uint detail;  // the pixels found, for WRONG_COUNT; the first bad block, for BAD_BLOCK
  uint events;
} FrameEntry;

// Runs `statement` with TYPE a constant equal to `dtype`, so that it is compiled once for each type.
#define FOR_ONE_TYPE(type, statement) \
  case type: {                        \
    const uint TYPE = type;           \
    statement;                        \
  } break;
#define FOR_TYPE(dtype, statement)   \
  switch (dtype) {                   \
    FOR_ONE_TYPE(UINT8, statement)   \
    FOR_ONE_TYPE(INT8, statement)    \
    FOR_ONE_TYPE(UINT16, statement)  \
    FOR_ONE_TYPE(INT16, statement)   \
    FOR_ONE_TYPE(UINT32, statement)  \
    FOR_ONE_TYPE(INT32, statement)   \
    FOR_ONE_TYPE(FLOAT32, statement) \
  }

INLINE uint width_of(uint dtype) { return dtype < UINT16 ? 1 : dtype < UINT32 ? 2 : 4; }

// A pixel as 32 bits: an integer widened by its sign, a float as it is stored.
INLINE uint load_pixel(__global const uchar* restrict frame, uint pixel, uint dtype) {
  switch (dtype) {
    case UINT8: return frame[pixel];
    case INT8: return ((__global const char*)frame)[pixel];
    case UINT16: return ((__global const ushort*)frame)[pixel];
    case INT16: return ((__global const short*)frame)[pixel];
    default: return ((__global const uint*)frame)[pixel];
  }
}

// An exclusive prefix sum: returns the sum of `value` over the lanes before this one, and sets `total` to the
// sum over all lanes. Every lane of the group must call it. `scratch` holds `lanes` numbers.
INLINE uint scan_lanes(uint value, __local uint* scratch, uint lanes, uint* total) {
  if (lanes == 1) {
    *total = value;
    return 0;
  }
  const uint lane = get_local_id(0);
  uint sum = value;
#ifdef __NV_CL_C_VERSION
#pragma unroll
  for (uint step = 1; step < 32; step *= 2) {
    uint other;
    asm volatile("shfl.sync.up.b32 %0, %1, %2, 0, 0xffffffff;" : "=r"(other) : "r"(sum), "r"(step));
    if (lane % 32 >= step) sum += other;
  }
  if (lane % 32 == 31) scratch[lane / 32] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  *total = 0;
  for (uint warp = 0; warp < lanes / 32; ++warp) {
    *total += scratch[warp];
    if (warp < lane / 32) sum += scratch[warp];
  }
#else
  for (uint step = 1; step < lanes; step *= 2) {
    scratch[lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane >= step) sum += scratch[lane - step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  scratch[lane] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  *total = scratch[lanes - 1];
#endif
  barrier(CLK_LOCAL_MEM_FENCE);
  return sum - value;
}

// Replaces each of `count` numbers by the sum of those before it and returns the sum of all. Every lane of a
// group of SCAN_LANES must call it.
INLINE uint scan_array(__global uint* numbers, uint count, __local uint* scratch) {
  const uint share = (count + SCAN_LANES - 1) / SCAN_LANES;
  const uint first = min(count, (uint)get_local_id(0) * share), last = min(count, first + share);
  uint sum = 0, total;
  for (uint i = first; i < last; ++i) sum += numbers[i];
  sum = scan_lanes(sum, scratch, SCAN_LANES, &total);
  for (uint i = first; i < last; ++i) {
    const uint number = numbers[i];
    numbers[i] = sum;
    sum += number;
  }
  return total;
}

// Loops `i` over this lane's share of `count` items. The groups must have MAP_LANES lanes, and
// Device::groups_for gives their number along the first axis.
#define FOR_SHARE(i, count)                                                                          \
  for (uint i = (uint)get_group_id(0) * MAP_LANES * MAP_SHARE + (uint)get_local_id(0),               \
            end_of_share = min((uint)(count), ((uint)get_group_id(0) + 1) * MAP_LANES * MAP_SHARE);  \
       i < end_of_share; i += MAP_LANES)
