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

/// For a number that a limit elsewhere keeps within 32 bits.
constexpr std::uint32_t to_u32(std::size_t number) {
  return static_cast<std::uint32_t>(number);
}

}  // namespace scatterd
