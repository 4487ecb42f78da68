// The entropy codes of Zstandard (RFC 8878, section 4): finite state entropy (FSE) and Huffman. One lane runs
// each of these functions by itself. Places are counted in bytes from the start of `input`, and a function
// that gives 0 or false has found its data corrupt.

#define MOST_FSE_SYMBOLS 53
#define MOST_HUFFMAN_BITS 11
#define MOST_WEIGHT_LOG 6

INLINE uint highest_bit(uint number) {
  return 31 - clz(number);
}
INLINE uint low_bits(uint number, uint count) {
  return number & ((1U << count) - 1);
}

// Gives the 32 bits that start at a bit of `words`.
INLINE uint bits_at(__global const uint* restrict words, uint bit) {
  return upsample(words[bit / 32 + 1], words[bit / 32]) >> bit % 32;
}

INLINE uint little_endian_at(__global const uchar* restrict input, uint at) {
  return bits_at((__global const uint*)input + at / 4, at % 4 * 8);
}

// A stream that is read from its last bit to its first. A reader may take up to 96 bits too many before it
// looks at `left`; they come from the chunk's header at worst.
typedef struct {
  __global const uint* words;
  uint first;  // the stream's first bit in `words`
  int left;
} Bitstream;

// The highest bit that is set in the last byte marks the end. Without one, `left` is negative.
INLINE Bitstream open_bitstream(__global const uchar* restrict input, uint begin, uint end) {
  const uint word = begin / 4 - 4, last = begin < end ? input[end - 1] : 0;
  const Bitstream bits = {(__global const uint*)input + word, 8 * (begin - 4 * word),
                          last == 0 ? -1 : (int)(8 * (end - 1 - begin) + highest_bit(last))};
  return bits;
}

INLINE uint take_bits(Bitstream* bits, uint count) {
  bits->left -= count;
  return low_bits(bits_at(bits->words, bits->first + bits->left), count);
}

// How many of a table's 2^log states each symbol has. A rare symbol is marked -1, and has one state.
typedef struct {
  short states[MOST_FSE_SYMBOLS];
  ushort symbols, log;
} Distribution;

// Reads the distribution that is described at `at`, and gives the place after it.
INLINE uint read_distribution(__global const uchar* restrict input, uint at, uint end, uint most_symbols,
                              uint most_log, __local Distribution* distribution) {
  __global const uint* words = (__global const uint*)input + at / 4;
  const uint log = 5 + (input[at] & 15), end_bit = 8 * (end - at + at % 4);
  if (log > most_log) return 0;
  uint bit = at % 4 * 8 + 4, symbols = 0, unassigned = 1 << log;
  while (unassigned > 0 && symbols < most_symbols && bit < end_bit) {
    // A value is at most `unassigned + 1`. The smaller ones take `width` bits, and the others one more.
    const uint width = highest_bit(unassigned + 1), upper = unassigned + 2 - (1 << width);
    const uint field = bits_at(words, bit);
    uint value = low_bits(field, width);
    const bool is_wide = value + upper >= 1 << width;
    if (is_wide && (field >> width & 1)) value += upper;
    bit += width + is_wide;
    distribution->states[symbols++] = (int)value - 1;
    unassigned -= value == 0 ? 1 : value - 1;
    for (bool zeros_follow = value == 1; zeros_follow; bit += 2) {
      const uint zeros = bits_at(words, bit) & 3;
      if (symbols + zeros > most_symbols) return 0;
      for (uint i = 0; i < zeros; ++i) distribution->states[symbols++] = 0;
      zeros_follow = zeros == 3;
    }
  }
  distribution->symbols = symbols;
  distribution->log = log;
  return unassigned == 0 && bit <= end_bit ? at - at % 4 + (bit + 7) / 8 : 0;
}

// An entry of an FSE table has its symbol above ten bits of a *rank*. The n states of a symbol have the ranks
// from n to 2n - 1. The next state is the rank with bits of the stream appended until it has log + 1 of them,
// less its leading bit.
INLINE ushort fse_entry(uint symbol, uint rank) {
  return symbol << 10 | rank;
}
INLINE uint fse_symbol(uint entry) {
  return entry >> 10;
}

INLINE uint next_state(uint entry, uint log, Bitstream* bits) {
  const uint rank = low_bits(entry, 10), count = log - highest_bit(rank);
  return low_bits(rank << count | take_bits(bits, count), log);
}

// Uses up the distribution, whose counts become each symbol's next rank.
INLINE void build_fse_table(__local Distribution* distribution, __local ushort* table) {
  const uint size = 1 << distribution->log, symbols = distribution->symbols, step = size / 2 + size / 8 + 3;
  uint spread = size, state = 0;
  for (uint symbol = 0; symbol < symbols; ++symbol) {
    if (distribution->states[symbol] < 0) table[--spread] = fse_entry(symbol, 1);
  }
  for (uint symbol = 0; symbol < symbols; ++symbol) {
    for (int left = distribution->states[symbol]; left > 0; --left) {
      table[state] = symbol;
      do state = (state + step) & (size - 1);
      while (state >= spread);
    }
  }
  for (state = 0; state < spread; ++state) {
    const uint symbol = table[state];
    table[state] = fse_entry(symbol, distribution->states[symbol]++);
  }
}

typedef struct {
  ushort table[1 << MOST_HUFFMAN_BITS];  // by the next `bits` bits: a literal, and above it its code's length
  uint bits;                             // the length of the longest code, or 0 if there is no tree yet
  // These serve only while the table is built.
  uchar weights[256];
  ushort weight_states[1 << MOST_WEIGHT_LOG];
  ushort starts[MOST_HUFFMAN_BITS + 1];
} HuffmanTree;

// Reads weights that two states of FSE decode by turns until the stream runs out, and gives their number.
INLINE uint read_coded_weights(__global const uchar* restrict input, uint at, uint end,
                               __local Distribution* distribution, __local HuffmanTree* tree) {
  at = read_distribution(input, at, end, MOST_HUFFMAN_BITS + 1, MOST_WEIGHT_LOG, distribution);
  if (at == 0) return 0;
  const uint log = distribution->log;
  build_fse_table(distribution, tree->weight_states);
  Bitstream bits = open_bitstream(input, at, end);
  uint entry = tree->weight_states[take_bits(&bits, log)], other = tree->weight_states[take_bits(&bits, log)];
  uint count = 0;
  while (bits.left >= 0 && count < 254) {
    tree->weights[count++] = fse_symbol(entry);
    const uint next = tree->weight_states[next_state(entry, log, &bits)];
    entry = other;
    other = next;
  }
  tree->weights[count] = fse_symbol(entry);
  return bits.left < 0 && count > 0 ? count + 1 : 0;
}

// A literal of weight w has 2^(w - 1) entries of the table, in the order of weights and then of literals. The
// weight of the literal after the `count` given ones is what fills the table.
INLINE bool build_huffman_table(__local HuffmanTree* tree, uint count) {
  for (uint weight = 0; weight <= MOST_HUFFMAN_BITS; ++weight) tree->starts[weight] = 0;
  uint entries = 0;
  for (uint literal = 0; literal < count; ++literal) {
    const uint weight = tree->weights[literal];
    if (weight > MOST_HUFFMAN_BITS) return false;
    entries += 1 << weight >> 1;
    ++tree->starts[weight];
  }
  const uint bits = 32 - clz(entries), missing = (1 << bits) - entries;
  if (entries == 0 || bits > MOST_HUFFMAN_BITS || popcount(missing) != 1) return false;
  ++tree->starts[tree->weights[count] = highest_bit(missing) + 1];
  if (tree->starts[1] == 0) return false;
  for (uint weight = 1, start = 0; weight <= bits; ++weight) {
    const uint literals = tree->starts[weight];
    tree->starts[weight] = start;
    start += literals << (weight - 1);
  }
  for (uint literal = 0; literal <= count; ++literal) {
    const uint weight = tree->weights[literal];
    if (weight == 0) continue;
    const uint start = tree->starts[weight], end = tree->starts[weight] = start + (1 << (weight - 1));
    for (uint i = start; i < end; ++i) tree->table[i] = (bits + 1 - weight) << 8 | literal;
  }
  tree->bits = bits;
  return true;
}

// Reads the tree that is described at `at`, and gives the place after it.
INLINE uint read_huffman_tree(__global const uchar* restrict input, uint at, uint end,
                              __local Distribution* distribution, __local HuffmanTree* tree) {
  const uint header = input[at++];
  const bool is_coded = header < 128;
  uint count = header - 127;
  const uint after = at + (is_coded ? header : (count + 1) / 2);
  if (after > end) return 0;
  if (is_coded) {
    count = read_coded_weights(input, at, after, distribution, tree);
  } else {
    for (uint i = 0; i < count; ++i) tree->weights[i] = input[at + i / 2] >> (i % 2 == 0 ? 4 : 0) & 15;
  }
  return build_huffman_table(tree, count) ? after : 0;
}

// A Huffman-coded stream, and the place of its literals among those of its section.
typedef struct {
  uint begin, end, first, count;
} LiteralStream;

INLINE bool decode_literals(__global const uchar* restrict input, LiteralStream stream,
                            __local const HuffmanTree* tree, __global uchar* restrict literals) {
  Bitstream bits = open_bitstream(input, stream.begin, stream.end);
  const uint shift = 32 - tree->bits;
  literals += stream.first;
  uint i = 0;
  // The next 32 bits hold at least two codes.
  for (; i < stream.count && bits.left > 0; i += 2) {
    const uint ahead = bits_at(bits.words, bits.first + bits.left - 32);
    const uint entry = tree->table[ahead >> shift], next = tree->table[ahead << (entry >> 8) >> shift];
    literals[i] = entry;
    bits.left -= entry >> 8;
    if (i + 1 == stream.count) continue;
    literals[i + 1] = next;
    bits.left -= next >> 8;
  }
  return i >= stream.count && bits.left == 0;
}
