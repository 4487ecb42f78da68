#pragma once

#include <cstddef>
#include <cstdint>

namespace scatterd {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

constexpr std::size_t divide_up(std::size_t number, std::size_t divisor) {
  return (number + divisor - 1) / divisor;
}

constexpr std::size_t round_up(std::size_t number, std::size_t multiple) {
  return divide_up(number, multiple) * multiple;
}

/// Narrows without a check; the caller must know that the number fits.
constexpr std::uint32_t to_u32(std::size_t number) {
  return static_cast<std::uint32_t>(number);
}

}  // namespace scatterd
