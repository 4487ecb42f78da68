// LZ4 and bitshuffle-LZ4 decoding: a work-group for each block of each frame.
//
// The host has found the blocks (proto/codecs/blocks.hpp) and checked that they lie inside their frame. All
// lanes parse the same sequence and share its copies. Every length and distance is checked before use, so a
// corrupt block touches nothing outside itself and only sets its frame's fault.
//   lz4_small  blocks of up to LZ4_BLOCK bytes, in local memory. The input is put at the end of the buffer
//              and decoded in place from the buffer's start. With LZ4_MARGIN to spare, the output of a valid
//              block never overwrites unread input.
//   lz4_large  any others, in global memory.

typedef struct {
  uint source, source_bytes;  // STORED is set in source_bytes if the block is not compressed
  uint target, target_bytes;
} Block;

#define STORED 0x80000000U

INLINE bool is_small(Block block) {
  return block.target_bytes <= LZ4_BLOCK && block.source_bytes <= LZ4_BLOCK + LZ4_MARGIN - LZ4_SPILL;
}

INLINE void report_bad_block(__global FrameEntry* frame) {
  if (get_local_id(0) != 0) return;
  atomic_max(&frame->fault, (uint)BAD_BLOCK);
  atomic_min(&frame->detail, (uint)get_group_id(0));
}

// `width` is the bytes of a pixel for bitshuffle, or 0 for plain LZ4. Stored blocks of any size are copied
// here too.
KERNEL(LZ4_LANES) lz4_small(__global const uchar* restrict input, __global FrameEntry* restrict table,
                            __global const Block* restrict blocks, __global uchar* restrict dense,
                            ulong stride, uint width) {
  __local uint4 aligned[LZ4_BUFFER / 16 + 1];
  __local uchar* buffer = (__local uchar*)aligned;
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const uint lane = get_local_id(0);
  const Block block = blocks[frame->first_piece + get_group_id(0)];
  const uint source = frame->offset + block.source;
  __global uchar* target = dense + get_group_id(1) * stride + block.target;
  if (block.source_bytes & STORED) {
    for (uint i = lane; i < block.target_bytes; i += LZ4_LANES) target[i] = input[source + i];
  }
  if (!is_small(block)) return;

  const uint lines = (source % 16 + block.source_bytes + 15) / 16, first_line = LZ4_BUFFER / 16 - lines;
  for (uint i = lane; i < lines; i += LZ4_LANES) {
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
  __local ShortWork work;
  if (block.source_bytes <= LZ4_SHORT) {
    valid = decode_short(buffer, at, end, block.target_bytes, &work);
  } else
#endif
  {
    DECODE_SEQUENCES(buffer, at, end, block.target_bytes, LITERALS, MATCH, FITS, valid)
  }
#undef LITERALS
#undef MATCH
#undef FITS
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);

  if (!valid) {
    report_bad_block(frame);
  } else if (width == 0) {
    for (uint i = lane; i < block.target_bytes; i += LZ4_LANES) target[i] = buffer[i];
  } else {
    unshuffle_local(buffer, block.target_bytes, width, target);
  }
}

INLINE void repeat_far_match(__global uchar* to, uint distance, uint length) {
  __global const uchar* from = to - distance;
  SYNC_LANES(CLK_GLOBAL_MEM_FENCE);
#pragma unroll 1
  for (uint i = get_local_id(0); i < length; i += LZ4_LANES) {
    to[i] = from[LZ4_LANES == 1 || i < distance ? i : i % distance];
  }
}

// Decodes into `planes`, which is laid out like `dense`; for plain LZ4 it is `dense`.
KERNEL(LZ4_LANES) lz4_large(__global const uchar* restrict input, __global FrameEntry* restrict table,
                            __global const Block* restrict blocks, __global uchar* planes,
                            __global uchar* dense, ulong stride, uint width) {
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const Block block = blocks[frame->first_piece + get_group_id(0)];
  if (is_small(block) || (block.source_bytes & STORED)) return;
  __global const uchar* source = input + frame->offset + block.source;
  const ulong target = get_group_id(1) * stride + block.target;
  planes += target;

  uint at = 0;
  bool valid = false;
#define LITERALS(out, at, count) \
  for (uint i = get_local_id(0); i < count; i += LZ4_LANES) planes[out + i] = source[at + i]
#define MATCH(out, distance, length) repeat_far_match(planes + out, distance, length)
#define FITS(out, at) true
  DECODE_SEQUENCES(source, at, block.source_bytes, block.target_bytes, LITERALS, MATCH, FITS, valid)
#undef LITERALS
#undef MATCH
#undef FITS
  SYNC_LANES(CLK_GLOBAL_MEM_FENCE);

  if (!valid) {
    report_bad_block(frame);
  } else if (width != 0) {
    unshuffle_global(planes, block.target_bytes, width, dense + target);
  }
}
