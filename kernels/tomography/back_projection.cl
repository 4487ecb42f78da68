// Filtered back-projection of many bins at once.
//
// All bins share the geometry, so the vectors run along the bins, in blocks of 16. A CPU's lane takes a whole
// block, and on a GPU four adjacent lanes take a quarter each. The arrays are:
//
//   measured  [angle][size][block][16]
//   filtered  [block][angle][count][16]
//   slices    [block][16][row][column]
//
// `directions` has the cosine, the sine and the weight of each angle. ProjectionTaps of
// daemon/stages/tomography/projections.hpp explains `taps`, `count` and `axis`.

#if MAP_LANES == 1
#define BINS 16
#else
#define BINS 4
#endif
#define PARTS (16 / BINS)
typedef PASTE(float, BINS) Bins;

#define TILE_SIDE 16
// A lane makes so many adjacent samples or voxels at once, which share their loads.
#define STRIP 4
#define FOR_STRIP(i) _Pragma("unroll") for (int i = 0; i < STRIP; ++i)

// Convolves each projection with the taps, and weighs it. The grid is (angles, blocks).
KERNEL(MAP_LANES)
filter_projections(__global const Bins* restrict measured, __global const float* restrict taps,
                   __global const float4* restrict directions, uint size, uint count,
                   __global Bins* restrict filtered) {
  const uint angle = get_group_id(0), block = get_group_id(1), pitch = get_num_groups(1) * PARTS;
  measured += (ulong)angle * size * pitch + block * PARTS;
  filtered += ((ulong)block * get_num_groups(0) + angle) * count * PARTS;
  for (uint item = get_local_id(0); item < count / STRIP * PARTS; item += MAP_LANES) {
    const uint part = item % PARTS, first = item / PARTS * STRIP;
    __global const Bins* sample = measured + part;
    __global const float* tap = taps + first + size;
    Bins sums[STRIP];
    FOR_STRIP(i) sums[i] = 0;
    for (uint j = 0; j < size; ++j, sample += pitch) {
      --tap;
      FOR_STRIP(i) sums[i] = fma(*sample, (Bins)tap[i], sums[i]);
    }
    FOR_STRIP(i) filtered[(first + i) * PARTS + part] = sums[i] * directions[angle].z;
  }
}

// Adds up the filtered samples that each voxel lies between. A group takes a square tile of voxels, which
// meets few samples of each projection, so that they stay in the cache. The grid is (tiles, blocks).
KERNEL(MAP_LANES)
back_project(__global const Bins* restrict filtered, __global const float4* restrict directions, uint angles,
             uint size, uint count, float axis, __global float* restrict slices) {
  const uint tiles = (size + TILE_SIDE - 1) / TILE_SIDE, block = get_group_id(1);
  const int radius = size / 2;
  filtered += (ulong)block * angles * count * PARTS;
  for (uint item = get_local_id(0); item < TILE_SIDE * TILE_SIDE / STRIP * PARTS; item += MAP_LANES) {
    const uint part = item % PARTS, voxel = item / PARTS * STRIP;
    const uint row = get_group_id(0) / tiles * TILE_SIDE + voxel / TILE_SIDE;
    const uint column = get_group_id(0) % tiles * TILE_SIDE + voxel % TILE_SIDE;
    if (row >= size || column >= size) continue;
    const int y = (int)row - radius, left = (int)column - radius;
    // The circle has the voxels with |x| <= reach. The others are taken as if on its rim, and then set to 0.
    const int room = radius * radius - y * y;
    int reach = sqrt((float)room) + 0.5f;
    if (reach * reach > room) --reach;
    Bins sums[STRIP];
    float x[STRIP];
    FOR_STRIP(i) sums[i] = 0, x[i] = clamp(left + i, -reach, reach);
    if (left <= reach && left + STRIP > -reach) {
      __global const Bins* samples = filtered + part;
      for (uint angle = 0; angle < angles; ++angle, samples += count * PARTS) {
        const float4 direction = directions[angle];
        const float of_row = axis - y * direction.y;
        FOR_STRIP(i) {
          const float place = x[i] * direction.x + of_row;
          const int k = place;
          const Bins before = samples[k * PARTS];
          sums[i] = fma(samples[(k + 1) * PARTS] - before, (Bins)(place - k), sums[i] + before);
        }
      }
    }
    __global float* out = slices + (((ulong)block * 16 + part * BINS) * size + row) * size + column;
    FOR_STRIP(i) {
      float numbers[BINS];
      PASTE(vstore, BINS)(sums[i], 0, numbers);
      const bool is_inside = left + i >= -reach && left + i <= reach;
      if (column + i < size) {
#pragma unroll
        for (uint bin = 0; bin < BINS; ++bin)
          out[(ulong)bin * size * size + i] = is_inside ? numbers[bin] : 0;
      }
    }
  }
}
