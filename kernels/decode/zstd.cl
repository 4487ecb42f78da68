// Bitshuffle-Zstandard decoding into dense frames, with a work-group of LZ4_LANES for each block of each
// frame.
//
// Zstandard (RFC 8878) has frames and blocks of its own. A block of the bitshuffle filter holds one or more
// *Zstandard frames*, each of one or more *Zstandard blocks*. All of the format is read, but for
// dictionaries.
//
// The group works in rounds. Its first lane reads the headers and some sequences, up to four lanes decode the
// literals, and all lanes copy literals and matches. A corrupt block touches nothing outside itself, and only
// sets its frame's fault.

#define ZSTD_MAGIC 0xFD2FB528U
#define ZSTD_SKIPPABLE_MAGIC 0x184D2A50U  // Its lowest four bits are free.
#define UNSTATED_SIZE ULONG_MAX

enum { RAW_BLOCK, RUN_BLOCK, COMPRESSED_BLOCK };
enum { BEFORE_FRAME, BEFORE_BLOCK, AFTER_LAST_BLOCK };

typedef struct {
  uint at, end;  // in `input`; `at` lies after the Zstandard block whose sequences are being read
  uint place;    // what comes at `at`
  ulong stated_size;
  bool has_checksum;
  SequenceReader sequences;
} ZstdReader;

// Reads a Zstandard frame's header, or passes over a skippable frame.
INLINE bool begin_zstd_frame(__global const uchar* restrict input, ZstdReader* reader,
                             __local ZstdWork* work) {
  uint at = reader->at;
  if (reader->end - at < 8) return false;
  const uint magic = little_endian_at(input, at), after_magic = little_endian_at(input, at + 4);
  if ((magic & ~15U) == ZSTD_SKIPPABLE_MAGIC) {
    reader->at = at + 8 + after_magic;
    return after_magic <= reader->end - at - 8;
  }
  const uint size_flag = after_magic >> 6 & 3, dictionary_bytes = 1 << (after_magic & 3) >> 1;
  const bool has_window = !(after_magic & 32), has_reserved_bit = after_magic & 8;
  const uint window_log = 10 + (after_magic >> 11 & 31);
  const uint size_bytes = size_flag == 0 && has_window ? 0 : 1 << size_flag;
  at += 5 + has_window;
  reader->at = at + dictionary_bytes + size_bytes;
  if (magic != ZSTD_MAGIC || has_reserved_bit || (has_window && window_log > 31) || reader->at > reader->end)
    return false;
  for (uint i = 0; i < dictionary_bytes; ++i) {
    if (input[at++] != 0) return false;
  }
  reader->stated_size = size_bytes == 0 ? UNSTATED_SIZE : size_bytes == 2 ? 256 : 0;
  for (uint i = 0; i < size_bytes; ++i) reader->stated_size += (ulong)input[at + i] << 8 * i;
  reader->has_checksum = after_magic & 4;
  reader->place = BEFORE_BLOCK;
  reader->sequences.frame_start = reader->sequences.out;
  uint* recent = reader->sequences.recent;
  recent[0] = 1, recent[1] = 4, recent[2] = 8;
  work->tree.bits = 0;
  for (uint table = 0; table < 3; ++table) work->logs[table] = NO_TABLE;
  return true;
}

// All of the Zstandard frame's copies must have been made.
INLINE bool end_zstd_frame(__global const uchar* restrict input, ZstdReader* reader,
                           __global const uchar* out) {
  const uint start = reader->sequences.frame_start, size = reader->sequences.out - start;
  reader->place = BEFORE_FRAME;
  if (reader->stated_size != UNSTATED_SIZE && reader->stated_size != size) return false;
  if (!reader->has_checksum) return true;
  reader->at += 4;
  return reader->at <= reader->end &&
         little_endian_at(input, reader->at - 4) == (uint)xxh64(out + start, size);
}

// A raw block or a run is taken as literals without sequences.
INLINE bool begin_zstd_block(__global const uchar* restrict input, ZstdReader* reader,
                             __local ZstdWork* work) {
  const uint header = low_bits(little_endian_at(input, reader->at), 24), at = reader->at + 3;
  const uint type = header >> 1 & 3, size = header >> 3, end = at + (type == RUN_BLOCK ? 1 : size);
  if (type > COMPRESSED_BLOCK || end > reader->end) return false;
  reader->at = end;
  if (header & 1) reader->place = AFTER_LAST_BLOCK;
  if (type != COMPRESSED_BLOCK) {
    work->literals_type = type == RAW_BLOCK ? RAW_LITERALS : REPEATED_LITERAL;
    reader->sequences.next_literal = at;
    reader->sequences.literals_left = size;
    return true;
  }
  if (size > MOST_SECTION_BYTES) return false;
  const uint section = read_literals_section(input, at, end, &reader->sequences, work);
  return section != 0 && begin_sequences_section(input, section, end, &reader->sequences, work);
}

// Lists the next round's work, and says in `goes_on` whether another follows. Gives false for corrupt data.
INLINE bool read_round(__global const uchar* restrict input, ZstdReader* reader, __global const uchar* out,
                       __local ZstdWork* work) {
  work->stream_count = work->copy_count = 0;
  if (reader->sequences.sequences_left == 0) {
    if (reader->place == AFTER_LAST_BLOCK && !end_zstd_frame(input, reader, out)) return false;
    while (reader->place == BEFORE_FRAME && reader->at < reader->end) {
      if (!begin_zstd_frame(input, reader, work)) return false;
    }
    work->goes_on = reader->place == BEFORE_BLOCK;
    if (!work->goes_on) return reader->sequences.out == reader->sequences.out_end;
    if (!begin_zstd_block(input, reader, work)) return false;
  }
  return read_copies(&reader->sequences, work);
}

// Says whether the block is valid. `literals` is scratch memory of the size of `out`. All lanes can read the
// output when it returns.
INLINE bool decode_zstd(__global const uchar* restrict input, uint source, Block block, __global uchar* out,
                        __global uchar* literals, __local ZstdWork* work) {
  const uint lane = get_local_id(0);
  ZstdReader reader = {.at = source,
                       .end = source + block.source_bytes,
                       .place = BEFORE_FRAME,
                       .sequences = {.out_end = block.target_bytes}};
  bool is_corrupt, goes_on;
  do {
    if (lane == 0) work->is_corrupt = !read_round(input, &reader, out, work);
    SYNC_LANES(CLK_LOCAL_MEM_FENCE);
    for (uint i = lane; i < work->stream_count; i += LZ4_LANES) {
      if (!decode_literals(input, work->streams[i], &work->tree, literals)) atomic_or(&work->is_corrupt, 1);
    }
    SYNC_LANES(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    is_corrupt = work->is_corrupt;
    goes_on = !is_corrupt && work->goes_on;
    const uint copies = goes_on ? work->copy_count : 0;
#pragma unroll 1
    for (uint i = 0; i < copies; ++i) {
      const Copy copy = work->copies[i];
      __global const uchar* from = (work->literals_type >= CODED_LITERALS ? literals : input) + copy.from;
      if (work->literals_type == REPEATED_LITERAL) {
        fill_far(out + copy.to, *from, copy.literals);
      } else {
        copy_far(out + copy.to, from, copy.literals);
      }
      repeat_far_match(out + copy.to + copy.literals, copy.distance, copy.length);
    }
    SYNC_LANES(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  } while (goes_on);
  return !is_corrupt;
}

// Decodes into `planes`, which is laid out like `dense`. `width` is the bytes of a pixel. Until a block is
// unshuffled, its part of `dense` holds its literals.
KERNEL(LZ4_LANES)
zstd_blocks(__global const uchar* restrict input, __global FrameEntry* restrict table,
            __global const Block* restrict blocks, __global uchar* planes, __global uchar* dense,
            ulong stride, uint width) {
  __local ZstdWork work;
  __global FrameEntry* frame = table + get_group_id(1);
  if (get_group_id(0) >= frame->pieces) return;
  const Block block = blocks[frame->first_piece + get_group_id(0)];
  const uint source = frame->offset + block.source;
  const ulong target = get_group_id(1) * stride + block.target;
  if (block.source_bytes & STORED) {
    copy_far(dense + target, input + source, block.target_bytes);
  } else if (decode_zstd(input, source, block, planes + target, dense + target, &work)) {
    unshuffle_global(planes + target, block.target_bytes, width, dense + target);
  } else {
    report_bad_block(frame, get_group_id(0));
  }
}
