#pragma once

#include <algorithm>

#include "proto/text.hpp"

namespace scatterd {

/// Returns a name, a unit or the like as it is if it cannot harm a terminal, and quoted otherwise.
inline std::string printable(std::string_view text) {
  const bool plain = std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
  return plain ? std::string(text) : quoted_text(text);
}

}  // namespace scatterd
