// Decoding of a short LZ4 stream, such as that of a nearly empty block. Parsing takes most of the time there,
// so each lane parses a different sequence.

#if LZ4_SHORT > 0

typedef struct {
  uint first, literals;
  uint distance, length;  // of the match; the last sequence has none
  uint next;              // where the next sequence starts
} Sequence;

// Skips a length's extension bytes four at a time while all four are 255, and returns their sum.
INLINE uint skip_full_bytes(__local const uchar* bytes, uint* at, uint end) {
  uint sum = 0;
#pragma unroll 1
  for (; *at + 4 < end && (bytes[*at] & bytes[*at + 1] & bytes[*at + 2] & bytes[*at + 3]) == 255; *at += 4)
    sum += 4 * 255;
  return sum;
}

INLINE Sequence parse_sequence(__local const uchar* bytes, uint at, uint end) {
  const uint token = bytes[at++];
  uint literals = token >> 4, length = token & 15;
  EXTEND_LENGTH(literals, bytes, at, end)
  Sequence sequence = {at, min(literals, LZ4_BLOCK + 1U), 0, 0, end};
  at += sequence.literals + 2;
  if (at < end) {
    sequence.distance = bytes[at - 2] | bytes[at - 1] << 8;
    const uint most = length == 15 ? skip_full_bytes(bytes, &at, end) : 0;
    EXTEND_LENGTH(length, bytes, at, end)
    sequence.length = min(most + length + 4, LZ4_BLOCK + 1U);
    sequence.next = at;
  }
  return sequence;
}

// Where the next sequence starts if one starts at `at`, or 0 if that takes a loop to find. It has no branch.
INLINE uint guess_next(__local const uchar* bytes, uint at, uint end) {
  const uint token = bytes[at], more = token >= 240 ? bytes[at + 1] : 0;
  const uint after = min(at + 3 + (token >> 4) + (token >= 240) + more, end);
  const bool longer = (token & 15) == 15;
  return more == 255 | longer & bytes[after] == 255 ? 0 : after + longer;
}

typedef struct {
  uint4 matches[LZ4_LANES];  // (output offset, distance, length, 2^31 / distance)
  uint scratch[LZ4_LANES];
  uint bad;
  ushort starts[LZ4_SHORT / 3 + 1];
} ShortWork;

// Copies a match. Unlike repeat_match, it writes nothing past the match's end.
INLINE void repeat_exactly(__local uchar* buffer, uint4 match) {
  const uint out = match.x, distance = match.y, length = match.z;
  uint i = get_local_id(0);
#define REPEAT_BYTE buffer[out + i] = buffer[out + i - distance * (mul_hi(2 * i, match.w) + 1)]
  if (i < length) REPEAT_BYTE;
  if (length > LZ4_LANES) {
    i += LZ4_LANES;
    if (length > 4 * LZ4_LANES) {
      repeat_match(buffer, out, distance, length - LZ4_SPILL);
      i = get_local_id(0) + length - LZ4_SPILL;
    }
#pragma unroll 1
    for (; i < length; i += LZ4_LANES) REPEAT_BYTE;
  }
#undef REPEAT_BYTE
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
}

// Decodes a stream that lies in `buffer` beyond the end of the output. The lanes first parse every byte as if
// a sequence began there, so that finding the real sequences is a walk through a table. Literals are then
// copied in parallel, and only the matches one after the other.
INLINE bool decode_short(__local uchar* buffer, uint start, uint end, uint size, __local ShortWork* work) {
  const uint lane = get_local_id(0);
  __local ushort* nexts = (__local ushort*)buffer;
#pragma unroll 4
  for (uint at = start + lane; at < end; at += LZ4_LANES) nexts[at - start] = guess_next(buffer, at, end);
  if (lane == 0) work->bad = 0;
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);
  uint count = 0, done = 0;
#pragma unroll 1
  for (uint at = start; at < end; ++count) {
    const uint next = nexts[at - start];
    if (lane == 0) work->starts[count] = at;
    at = next != 0 ? next : parse_sequence(buffer, at, end).next;
  }
  SYNC_LANES(CLK_LOCAL_MEM_FENCE);

  for (uint first = 0; first < count; first += LZ4_LANES) {
    Sequence mine = {end, 0, 0, 0, end};
    if (first + lane < count) mine = parse_sequence(buffer, work->starts[first + lane], end);
    uint total;
    const uint out = done + scan_lanes(mine.literals + mine.length, work->scratch, LZ4_LANES, &total);
    const uint match = out + mine.literals;
    done += total;
    const bool whole =
        mine.length == 0 ? mine.first + mine.literals == end : mine.next < end && mine.distance - 1 < match;
    if (!whole || match + mine.length > size) {
      work->bad = 1;
      mine.literals = mine.length = 0;
    }
#pragma unroll 1
    for (uint i = 0; i < mine.literals; ++i) buffer[out + i] = buffer[mine.first + i];
    work->matches[lane] = (uint4)(match, mine.distance, mine.length, 0x7FFFFFFF / max(mine.distance, 1U) + 1);
    SYNC_LANES(CLK_LOCAL_MEM_FENCE);
    uint4 next = work->matches[0];
#pragma unroll 2
    for (uint i = 1; i <= min((uint)LZ4_LANES, count - first); ++i) {
      const uint4 now = next;
      next = work->matches[i % LZ4_LANES];
      repeat_exactly(buffer, now);
    }
  }
  return work->bad == 0 && done == size;
}

#endif
