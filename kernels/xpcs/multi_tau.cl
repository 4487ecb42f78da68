// Multi-tau autocorrelation of the pixels of labelled regions, CHANNELS points in time at once.
//
// A point of level n is the sum of 2^n frames. A *chunk* is CHANNELS points of one level, as [point][pixel],
// where the pixels are those of the regions, in the order of their labels. A point that is not there counts
// as zero, in the products here and in the host's normalization alike, so it is in no pair.
//   lag_gather    puts the events of frames into a chunk of level 0
//   lag_products  correlates a chunk with itself and the one before, and makes half a chunk of the next level

#define CHANNELS 16

// `frames` has each point's index in the batch, or ~0 to leave the point as it is. `rule` keeps only events.
KERNEL(MAP_LANES) lag_gather(__global const uchar* restrict dense, ulong stride, uint dtype, PixelRule rule,
                             uint16 frames, __global const uint* restrict pixels, uint count,
                             __global float* restrict chunk) {
  uint each[CHANNELS];
  vstore16(frames, 0, each);
  FOR_SHARE(i, count) {
    const uint pixel = pixels[i];
#pragma unroll
    for (uint point = 0; point < CHANNELS; ++point) {
      if (each[point] == ~0U) continue;
      const float value = valid_value(load_pixel(dense + each[point] * stride, pixel, dtype), rule, dtype);
      chunk[(ulong)point * count + i] = value == value ? value : 0;
    }
  }
}

// A work-group takes a *cell*, which is a range of the pixels of one block. `present` has a bit for each
// point of `before` and then of `chunk`. For each cell, `sums` gets the products at each lag and then the sum
// of each point. `next` may be null.
KERNEL(LAG_LANES) lag_products(__global const float* restrict before, __global const float* restrict chunk,
                               uint present, uint count, __global const uint* restrict first_of_cell,
                               __global float* restrict next, uint next_point,
                               __global double* restrict sums) {
  __local double shares[2 * CHANNELS][LAG_LANES + 1];
  const uint lane = get_local_id(0), cell = get_group_id(0);
  double own[2 * CHANNELS];
#pragma unroll
  for (uint i = 0; i < 2 * CHANNELS; ++i) own[i] = 0;
  for (uint i = first_of_cell[cell] + lane; i < first_of_cell[cell + 1]; i += LAG_LANES) {
    float values[2 * CHANNELS];
#pragma unroll
    for (uint point = 0; point < CHANNELS; ++point) {
      values[point] = present >> point & 1 ? before[(ulong)point * count + i] : 0;
      values[CHANNELS + point] = present >> (CHANNELS + point) & 1 ? chunk[(ulong)point * count + i] : 0;
    }
#pragma unroll
    for (uint lag = 0; lag < CHANNELS; ++lag) {
      float products = 0;
#pragma unroll
      for (uint point = CHANNELS; point < 2 * CHANNELS; ++point)
        products = fma(values[point], values[point - lag], products);
      own[lag] += products;
      own[CHANNELS + lag] += values[CHANNELS + lag];
    }
#pragma unroll
    for (uint point = 0; point < CHANNELS / 2; ++point) {
      if (next != 0)
        next[(ulong)(next_point + point) * count + i] =
            values[CHANNELS + 2 * point] + values[CHANNELS + 2 * point + 1];
    }
  }
#pragma unroll
  for (uint i = 0; i < 2 * CHANNELS; ++i) shares[i][lane] = own[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = lane; i < 2 * CHANNELS; i += LAG_LANES) {
    double sum = 0;
    for (uint other = 0; other < LAG_LANES; ++other) sum += shares[i][other];
    sums[cell * 2 * CHANNELS + i] = sum;
  }
}
