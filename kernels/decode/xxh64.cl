// The hash XXH64 with a seed of 0, whose low half is Zstandard's optional checksum. One lane computes it.

#define XXH_PRIME_1 0x9E3779B185EBCA87UL
#define XXH_PRIME_2 0xC2B2AE3D27D4EB4FUL
#define XXH_PRIME_3 0x165667B19E3779F9UL
#define XXH_PRIME_4 0x85EBCA77C2B2AE63UL
#define XXH_PRIME_5 0x27D4EB2F165667C5UL

INLINE ulong xxh_round(ulong sum, ulong word) {
  return rotate(sum + word * XXH_PRIME_2, 31UL) * XXH_PRIME_1;
}

INLINE ulong xxh64(__global const uchar* bytes, uint count) {
  __global const uchar* end = bytes + count;
  ulong hash = XXH_PRIME_5;
  if (count >= 32) {
    ulong sums[4] = {XXH_PRIME_1 + XXH_PRIME_2, XXH_PRIME_2, 0, -XXH_PRIME_1};
#pragma unroll 1
    for (; end - bytes >= 32; bytes += 32) {
#pragma unroll
      for (uint i = 0; i < 4; ++i) sums[i] = xxh_round(sums[i], as_ulong(vload8(i, bytes)));
    }
    hash = rotate(sums[0], 1UL) + rotate(sums[1], 7UL) + rotate(sums[2], 12UL) + rotate(sums[3], 18UL);
#pragma unroll
    for (uint i = 0; i < 4; ++i) hash = (hash ^ xxh_round(0, sums[i])) * XXH_PRIME_1 + XXH_PRIME_4;
  }
  hash += count;
  for (; end - bytes >= 8; bytes += 8)
    hash = rotate(hash ^ xxh_round(0, as_ulong(vload8(0, bytes))), 27UL) * XXH_PRIME_1 + XXH_PRIME_4;
  for (; end - bytes >= 4; bytes += 4)
    hash = rotate(hash ^ as_uint(vload4(0, bytes)) * XXH_PRIME_1, 23UL) * XXH_PRIME_2 + XXH_PRIME_3;
  for (; bytes < end; ++bytes) hash = rotate(hash ^ *bytes * XXH_PRIME_5, 11UL) * XXH_PRIME_1;
  hash = (hash ^ hash >> 33) * XXH_PRIME_2;
  hash = (hash ^ hash >> 29) * XXH_PRIME_3;
  return hash ^ hash >> 32;
}
