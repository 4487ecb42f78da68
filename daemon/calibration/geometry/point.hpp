#pragma once

namespace scatterd {

/// A position in metres. `y` runs with a frame's rows, `x` with its columns, and `z` away from the sample.
struct Point {
  double y = 0, x = 0, z = 0;
};

}  // namespace scatterd
