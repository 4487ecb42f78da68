// One LZ4 block of a frame, decoded by a work-group of LZ4_LANES.
//
// The host has found the blocks (proto/codecs/blocks.hpp) and checked that they lie inside their frame. All
// lanes parse the same sequence and share its copies. Every length and distance is checked before use, so a
// corrupt block touches nothing outside itself and only sets its frame's fault.
//   decode_small  blocks of up to LZ4_BLOCK bytes, in local memory. The input is put at the end of the buffer
//                 and decoded in place from the buffer's start. With LZ4_MARGIN to spare, the output of a
//                 valid block never overwrites unread input.
//   decode_large  any others, in global memory.
// Both say whether the block is valid, and all lanes can read the output when they return.

typedef struct {
  uint source, source_bytes;  // STORED is set in source_bytes if the block is not compressed
  uint target, target_bytes;
} Block;

#define STORED 0x80000000U
#define LZ4_LINES (LZ4_BUFFER / 16 + 1)

#if LZ4_SHORT == 0
typedef uint ShortWork;
#endif

INLINE bool is_small(Block block) {
  return block.target_bytes <= LZ4_BLOCK && block.source_bytes <= LZ4_BLOCK + LZ4_MARGIN - LZ4_SPILL;
}

INLINE void report_bad_block(__global FrameEntry* frame, uint index) {
  if (get_local_id(0) != 0) return;
  atomic_max(&frame->fault, (uint)BAD_BLOCK);
  atomic_min(&frame->detail, index);
}

// The block starts at the byte `source` of `input`. `aligned` has LZ4_LINES lines.
INLINE bool decode_small(__global const uchar* restrict input, uint source, Block block,
                         __local uint4* aligned, __local ShortWork* work) {
  __local uchar* buffer = (__local uchar*)aligned;
  const uint lines = (source % 16 + block.source_bytes + 15) / 16, first_line = LZ4_BUFFER / 16 - lines;
  for (uint i = get_local_id(0); i < lines; i += LZ4_LANES) {
    aligned[first_line + i] = ((__global const uint4*)input)[source / 16 + i];
  }
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  uint at = 16 * first_line + source % 16;
  const uint end = at + block.source_bytes;
  bool valid = false;
#define LITERALS(out, at, count) move_literals(buffer, out, at, count)
#define MATCH(out, distance, length) repeat_match(buffer, out, distance, length)
#define FITS(out, at) ((out) + LZ4_SPILL <= (at))
#if LZ4_SHORT > 0
  if (block.source_bytes <= LZ4_SHORT) {
    valid = decode_short(buffer, at, end, block.target_bytes, work);
  } else
#endif
  {
    DECODE_SEQUENCES(buffer, at, end, block.target_bytes, LITERALS, MATCH, FITS, valid)
  }
#undef LITERALS
#undef MATCH
#undef FITS
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  return valid;
}

// These three work in global memory, and write nothing past their ends.
INLINE void copy_far(__global uchar* restrict to, __global const uchar* restrict from, uint count) {
  for (uint i = get_local_id(0); i < count; i += LZ4_LANES) to[i] = from[i];
}

INLINE void fill_far(__global uchar* to, uchar byte, uint count) {
  for (uint i = get_local_id(0); i < count; i += LZ4_LANES) to[i] = byte;
}

INLINE void repeat_far_match(__global uchar* to, uint distance, uint length) {
  __global const uchar* from = to - distance;
  SYNC_LANES(CLK_GLOBAL_MEM_FENCE);
  if (length <= distance) {
    copy_far(to, from, length);
  } else if (distance == 1) {
    fill_far(to, *from, length);
  } else if (LZ4_LANES == 1) {
    // Each step doubles the part that repeats.
    for (uint done = 0; done < length; done += done + distance)
      copy_far(to + done, from, min(done + distance, length - done));
  } else {
#pragma unroll 1
    for (uint i = get_local_id(0); i < length; i += LZ4_LANES) to[i] = from[i % distance];
  }
}

INLINE bool decode_large(__global const uchar* source, Block block, __global uchar* target) {
  uint at = 0;
  bool valid = false;
#define LITERALS(out, at, count) copy_far(target + out, source + at, count)
#define MATCH(out, distance, length) repeat_far_match(target + out, distance, length)
#define FITS(out, at) true
  DECODE_SEQUENCES(source, at, block.source_bytes, block.target_bytes, LITERALS, MATCH, FITS, valid)
#undef LITERALS
#undef MATCH
#undef FITS
  SYNC_LANES(CLK_GLOBAL_MEM_FENCE);
  return valid;
}
