#pragma once

#include <fmt/core.h>

#include "daemon/calibration/geometry/geometry.hpp"

namespace scatterd::test {

/// A tilted detector with the beam off its middle. Lines in `more` replace earlier ones of their key.
inline std::string poni_text(std::string_view detector, std::string_view config, std::string_view more = "") {
  return fmt::format(
      "poni_version: 2.1\nDetector: {}\nDetector_config: {}\nDistance: 0.02\nPoni1: 0.0041\nPoni2: 0.0063\n"
      "Rot1: 0.05\nRot2: -0.1\nRot3: 0.3\nWavelength: 1e-10\n{}",
      detector, config, more);
}

/// The same with plain pixels of 200 by 150 µm; `config` adds members to its settings.
inline std::string plain_poni_text(std::string_view config = "", std::string_view more = "") {
  return poni_text(
      "Detector",
      fmt::format(R"({{"pixel1": 2e-4, "pixel2": 1.5e-4{}{}}})", config.empty() ? "" : ", ", config), more);
}

inline Geometry plain_geometry(std::string_view config = "", std::string_view more = "") {
  return parse_poni(plain_poni_text(config, more), {});
}

}  // namespace scatterd::test
