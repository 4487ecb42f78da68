// The encoding `events`, which proto/codecs/events.hpp describes. The host has checked the whole stream, and cut
// it into blocks, whose source is the indices of some events.

typedef struct {
  __global const uint* pixels;
  __global const uchar* counts;
  uint size;
} EventBlock;

INLINE EventBlock event_block(__global const uchar* stream, Block block, uint dtype) {
  const uint all_events = *(__global const uint*)stream, first = block.source / 4 - 1;
  const EventBlock events = {(__global const uint*)(stream + block.source),
                             stream + 4 + 4 * all_events + first * width_of(dtype), block.source_bytes / 4};
  return events;
}

// Puts the events into dense frames, which are all zeros before. The grid is (blocks, frames).
KERNEL(LZ4_LANES) place_events(__global const uchar* restrict input, __global const FrameEntry* restrict table,
                               __global const Block* restrict blocks, __global uchar* restrict dense,
                               ulong stride, uint dtype) {
  __global const FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const EventBlock events = event_block(input + frame->offset, blocks[frame->first_piece + get_group_id(0)], dtype);
  __global uchar* target = dense + get_group_id(1) * stride;
  const uint width = width_of(dtype);
  for (uint i = get_local_id(0); i < events.size; i += LZ4_LANES) {
    for (uint byte = 0; byte < width; ++byte) target[events.pixels[i] * width + byte] = events.counts[i * width + byte];
  }
}
