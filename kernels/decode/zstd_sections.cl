// The two sections of a compressed block of Zstandard (RFC 8878, section 3.1.1.3): its literals, and its
// sequences. A *sequence* is some literals and then a match. One lane reads the sections, checks every length
// and distance, and leaves a list of copies for all lanes to make.

#define COPIES_IN_ROUND 64
#define MOST_SECTION_BYTES (128 << 10)

enum { RAW_LITERALS, REPEATED_LITERAL, CODED_LITERALS, LITERALS_WITH_LAST_TREE };
enum { PREDEFINED_TABLE, ONE_SYMBOL, DESCRIBED_TABLE, LAST_TABLE };
enum { LITERAL_COUNTS, DISTANCES, MATCH_LENGTHS };  // the three FSE tables, in the order of the format

#define NO_TABLE 0xFF

// A sequence whose places are known. `from` is in the decoded literals if they are coded, or else in `input`.
typedef struct {
  uint from, to, literals, distance, length;
} Copy;

// What the lanes share. Each round first decodes the `streams`, and then makes the `copies`.
typedef struct {
  HuffmanTree tree;
  Distribution distribution;
  ushort tables[3][512];
  uchar logs[3];  // of the tables' sizes, or NO_TABLE
  LiteralStream streams[4];
  Copy copies[COPIES_IN_ROUND];
  uint stream_count, copy_count, literals_type;
  uint goes_on, is_corrupt;
} ZstdWork;

// What the reading lane keeps to itself.
typedef struct {
  uint out, out_end;  // the bytes that the copies so far will give, and the most that there may be
  uint frame_start;   // the first byte of the output that a match may reach
  uint next_literal, literals_left, sequences_left;
  Bitstream bits;
  uint count_state, distance_state, length_state;
  uint recent[3];  // the distances that a sequence can name again, the latest first
} SequenceReader;

// These are the distributions of section 3.1.1.3.2.2, for tables of 64, 32 and 64 states.
__constant char predefined_states[3][MOST_FSE_SYMBOLS] = {
    {4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1,  1,  2,  2,
     2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1},
    {1, 1, 1, 1, 1, 1, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1},
    {1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,  1,  1,  1,  1,  1,  1, 1,
     1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1}};

// The first 16 symbols of a literal count, and the first 32 of a match's length, stand for one number each.
// These are the least numbers of the others. The gap to the next one tells how many bits are added.
__constant uint least_counts[] = {16,  18,  20,   22,   24,   28,   32,    40,    48,    64,    128,
                                  256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, 131072};
__constant uint least_lengths[] = {35,  37,  39,  41,   43,   47,   51,   59,    67,    83,    99,
                                   131, 259, 515, 1027, 2051, 4099, 8195, 16387, 32771, 65539, 131075};

INLINE uint take_number(__constant uint* least, Bitstream* bits) {
  return least[0] + take_bits(bits, highest_bit(least[1] - least[0]));
}

// Notes where the Huffman-coded streams lie. Four of them follow a table of the first three's sizes.
INLINE bool find_streams(__global const uchar* restrict input, uint at, uint end, uint literals,
                         bool has_four, __local ZstdWork* work) {
  const uint count = has_four ? 4 : 1, each = (literals + count - 1) / count;
  uint begin = at + 2 * (count - 1);
  if (begin > end || (has_four && literals < 6)) return false;
  for (uint i = 0; i < count; ++i) {
    const bool is_last = i + 1 == count;
    const uint after = is_last ? end : begin + low_bits(little_endian_at(input, at + 2 * i), 16);
    if (after > end) return false;
    const LiteralStream stream = {begin, after, i * each, is_last ? literals - i * each : each};
    work->streams[i] = stream;
    begin = after;
  }
  work->stream_count = count;
  return true;
}

// Gives the place after the section, or 0 if it is corrupt.
INLINE uint read_literals_section(__global const uchar* restrict input, uint at, uint end,
                                  SequenceReader* reader, __local ZstdWork* work) {
  const ulong header = upsample((uint)input[at + 4], little_endian_at(input, at));
  const uint type = header & 3, size_format = header >> 2 & 3;
  const bool is_coded = type >= CODED_LITERALS;
  uint literals, bytes;
  if (is_coded) {
    const uint width = 6 + 4 * max(size_format, 1U);
    literals = low_bits(header >> 4, width);
    bytes = low_bits(header >> (4 + width), width);
    at += (4 + 2 * width) / 8;
  } else {
    const uint header_bytes = size_format % 2 == 0 ? 1 : 2 + size_format / 2;
    literals = low_bits(header, 8 * header_bytes) >> (header_bytes == 1 ? 3 : 4);
    bytes = type == RAW_LITERALS ? literals : 1;
    at += header_bytes;
  }
  const uint after = at + bytes;
  if (after > end || literals > min(reader->out_end - reader->out, (uint)MOST_SECTION_BYTES)) return 0;
  work->literals_type = type;
  reader->next_literal = is_coded ? 0 : at;
  reader->literals_left = literals;
  if (!is_coded) return after;
  if (type == CODED_LITERALS) at = read_huffman_tree(input, at, after, &work->distribution, &work->tree);
  if (at == 0 || work->tree.bits == 0) return 0;
  return find_streams(input, at, after, literals, size_format != 0, work) ? after : 0;
}

// Makes one of the three tables, and gives the place after its description, or 0 if that is corrupt.
INLINE uint read_table(__global const uchar* restrict input, uint at, uint end, uint table, uint mode,
                       __local ZstdWork* work) {
  const uint symbols = table == LITERAL_COUNTS ? 36 : table == DISTANCES ? 32 : 53;
  __local Distribution* distribution = &work->distribution;
  if (at >= end) return 0;
  if (mode == LAST_TABLE) return work->logs[table] == NO_TABLE ? 0 : at;
  if (mode == ONE_SYMBOL) {
    work->tables[table][0] = fse_entry(input[at], 1);
    work->logs[table] = 0;
    return input[at] < symbols ? at + 1 : 0;
  }
  if (mode == DESCRIBED_TABLE) {
    at = read_distribution(input, at, end, symbols, table == DISTANCES ? 8 : 9, distribution);
    if (at == 0) return 0;
  } else {
    for (uint i = 0; i < symbols; ++i) distribution->states[i] = predefined_states[table][i];
    distribution->symbols = symbols;
    distribution->log = table == DISTANCES ? 5 : 6;
  }
  work->logs[table] = distribution->log;
  build_fse_table(distribution, work->tables[table]);
  return at;
}

// Reads the section's header and tables, and its stream up to the first sequence.
INLINE bool begin_sequences_section(__global const uchar* restrict input, uint at, uint end,
                                    SequenceReader* reader, __local ZstdWork* work) {
  const uint first = input[at], second = input[at + 1], third = input[at + 2];
  reader->sequences_left = first < 128   ? first
                           : first < 255 ? (first - 128) << 8 | second
                                         : 0x7F00 + (third << 8 | second);
  at += first < 128 ? 1 : first < 255 ? 2 : 3;
  if (reader->sequences_left == 0) return at == end;
  const uint modes = input[at++];
  if (modes & 3) return false;
  // The modes are cut out by shifts alone, since Oclgrind drops a mask before a switch.
#pragma unroll 1
  for (uint table = 0; table < 3 && at != 0; ++table)
    at = read_table(input, at, end, table, modes << (24 + 2 * table) >> 30, work);
  if (at == 0) return false;
  reader->bits = open_bitstream(input, at, end);
  reader->count_state = take_bits(&reader->bits, work->logs[LITERAL_COUNTS]);
  reader->distance_state = take_bits(&reader->bits, work->logs[DISTANCES]);
  reader->length_state = take_bits(&reader->bits, work->logs[MATCH_LENGTHS]);
  return reader->bits.left >= 0;
}

// The values 1 to 3 name a recent distance. After no literals they name the next one, and 3 then stands for
// one less than the latest.
INLINE uint resolve_distance(uint value, uint literals, uint* recent) {
  const uint choice = value > 3 ? 4 : value - (literals != 0);
  uint distance = value > 3 ? value - 3 : choice == 3 ? recent[0] - 1 : recent[0];
  if (choice == 1) distance = recent[1];
  if (choice == 2) distance = recent[2];
  if (choice >= 2) recent[2] = recent[1];
  if (choice >= 1) recent[1] = recent[0];
  return recent[0] = distance;
}

// Lists the copy as the round's next, unless it would reach outside the literals or the output.
INLINE bool add_copy(SequenceReader* reader, uint literals, uint distance, uint length,
                     __local ZstdWork* work) {
  const bool fits = literals <= reader->literals_left && literals + length <= reader->out_end - reader->out;
  if (!fits || (length > 0 && distance - 1 >= reader->out + literals - reader->frame_start)) return false;
  const Copy copy = {reader->next_literal, reader->out, literals, distance, length};
  work->copies[work->copy_count++] = copy;
  reader->out += literals + length;
  reader->literals_left -= literals;
  if (work->literals_type != REPEATED_LITERAL) reader->next_literal += literals;
  return true;
}

INLINE bool read_sequence(SequenceReader* reader, __local ZstdWork* work) {
  Bitstream* bits = &reader->bits;
  const uint count_entry = work->tables[LITERAL_COUNTS][reader->count_state];
  const uint distance_entry = work->tables[DISTANCES][reader->distance_state];
  const uint length_entry = work->tables[MATCH_LENGTHS][reader->length_state];
  const uint value = 1U << fse_symbol(distance_entry) | take_bits(bits, fse_symbol(distance_entry));
  uint length = fse_symbol(length_entry), literals = fse_symbol(count_entry);
  length = length < 32 ? length + 3 : take_number(&least_lengths[length - 32], bits);
  literals = literals < 16 ? literals : take_number(&least_counts[literals - 16], bits);
  const bool is_last = --reader->sequences_left == 0;
  if (!is_last) {
    reader->count_state = next_state(count_entry, work->logs[LITERAL_COUNTS], bits);
    reader->length_state = next_state(length_entry, work->logs[MATCH_LENGTHS], bits);
    reader->distance_state = next_state(distance_entry, work->logs[DISTANCES], bits);
  }
  if (is_last ? bits->left != 0 : bits->left < 0) return false;
  return add_copy(reader, literals, resolve_distance(value, literals, reader->recent), length, work);
}

// Lists a round's copies. The literals that are left after the last sequence make one more.
INLINE bool read_copies(SequenceReader* reader, __local ZstdWork* work) {
  for (uint i = 1; i < COPIES_IN_ROUND && reader->sequences_left > 0; ++i) {
    if (!read_sequence(reader, work)) return false;
  }
  return reader->sequences_left > 0 || add_copy(reader, reader->literals_left, 0, 0, work);
}
