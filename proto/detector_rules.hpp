#pragma once

#include <type_traits>

namespace scatterd {

/// An arm whose angle is no larger than this, in degrees or radians, counts as not turned.
inline constexpr double least_arm_angle = 1e-4;

/// Reads the flags that a detector's mask has for a pixel. As in NXmx, only the lower 16 bits reject it. The
/// others tag a pixel that is data, such as one that is interpolated.
template <class T>
bool rejects_pixel(T flags) {
  if constexpr (std::is_integral_v<T>) {
    return (flags & 0xFFFF) != 0;
  } else {
    return flags != 0;
  }
}

}  // namespace scatterd
