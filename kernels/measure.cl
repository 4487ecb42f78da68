// The limit that the benchmarks compare integration with: reading the frames once, as fast as the device can.

// Each lane reads `share` lines. The store, which hardly ever happens, keeps the compiler from dropping the
// reads.
KERNEL(SCAN_LANES) read_once(__global const uint4* restrict lines, uint count, uint share,
                             __global uint* out) {
  const uint first = get_group_id(0) * SCAN_LANES * share + get_local_id(0);
  uint4 sum = 0;
#pragma unroll 8
  for (uint i = 0; i < share; ++i) sum += lines[min(first + i * SCAN_LANES, count - 1)];
  if (sum.x + sum.y + sum.z + sum.w == 0x9E3779B9) *out = 0;
}
