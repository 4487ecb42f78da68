// An example of a user's kernel (docs/reference/operations.md): a pixel that is more than constants[0] above
// the brightest of its four neighbours, as after a cosmic ray, is made invalid.
__kernel void operate(__global const float* in, __global float* out, ulong stride, uint rows, uint columns,
                      __global const float* images, __global const float* constants) {
  const uint column = get_global_id(0), row = get_global_id(1);
  const ulong at = get_global_id(2) * stride + row * columns + column;
  float around = NAN;  // fmax passes over NaN
  if (column > 0) around = fmax(around, in[at - 1]);
  if (column + 1 < columns) around = fmax(around, in[at + 1]);
  if (row > 0) around = fmax(around, in[at - columns]);
  if (row + 1 < rows) around = fmax(around, in[at + columns]);
  out[at] = in[at] > around + constants[0] ? NAN : in[at];
}
