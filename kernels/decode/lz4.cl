// LZ4 and bitshuffle-LZ4 decoding into dense frames: a work-group for each block of each frame, with the
// decoders of lz4_block.cl.
//   lz4_small  blocks that fit local memory
//   lz4_large  any others

// `width` is the bytes of a pixel for bitshuffle, or 0 for plain LZ4. Stored blocks of any size are copied
// here too.
KERNEL(LZ4_LANES)
lz4_small(__global const uchar* restrict input, __global FrameEntry* restrict table,
          __global const Block* restrict blocks, __global uchar* restrict dense, ulong stride, uint width) {
  __local uint4 aligned[LZ4_LINES];
  __local ShortWork work;
  __local uchar* buffer = (__local uchar*)aligned;
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const uint lane = get_local_id(0);
  const Block block = blocks[frame->first_piece + get_group_id(0)];
  const uint source = frame->offset + block.source;
  __global uchar* target = dense + get_group_id(1) * stride + block.target;
  if (block.source_bytes & STORED) copy_far(target, input + source, block.target_bytes);
  if (!is_small(block)) return;

  if (!decode_small(input, source, block, aligned, &work)) {
    report_bad_block(frame, get_group_id(0));
  } else if (width == 0) {
    for (uint i = lane; i < block.target_bytes; i += LZ4_LANES) target[i] = buffer[i];
  } else {
    unshuffle_local(buffer, block.target_bytes, width, target);
  }
}

// Decodes into `planes`, which is laid out like `dense`; for plain LZ4 it is `dense`.
KERNEL(LZ4_LANES)
lz4_large(__global const uchar* restrict input, __global FrameEntry* restrict table,
          __global const Block* restrict blocks, __global uchar* planes, __global uchar* dense, ulong stride,
          uint width) {
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const Block block = blocks[frame->first_piece + get_group_id(0)];
  if (is_small(block) || (block.source_bytes & STORED)) return;
  const ulong target = get_group_id(1) * stride + block.target;

  if (!decode_large(input + frame->offset + block.source, block, planes + target)) {
    report_bad_block(frame, get_group_id(0));
  } else if (width != 0) {
    unshuffle_global(planes + target, block.target_bytes, width, dense + target);
  }
}
