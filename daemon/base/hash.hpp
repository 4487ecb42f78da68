#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// An incremental 64-bit checksum (XXH3).
class Hash {
 public:
  Hash& add(Bytes bytes);
  Hash& add(std::string_view text) { return add(bytes_of(text)); }

  template <class T>
  Hash& add(const std::vector<T>& values) {
    return add(bytes_of(std::span(values)));
  }

  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  Hash& add(T value) {
    return add(bytes_of(std::span<const T>(&value, 1)));
  }

  std::uint64_t value() const { return value_; }
  std::string hex() const;

 private:
  std::uint64_t value_ = 0;
};

}  // namespace scatterd
