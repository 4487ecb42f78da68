#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// The positions of a scan's two axes, by what they are in a tomography. They refer to the scan's config.
struct TomographyAxes {
  TomographyAxes(const ScanConfig& scan, bool rotation_is_fast)
      : translation((rotation_is_fast ? scan.slow : scan.fast).positions),
        rotation((rotation_is_fast ? scan.fast : scan.slow).positions),
        translation_key(rotation_is_fast ? "slow" : "fast") {}
  explicit TomographyAxes(const Config& config)
      : TomographyAxes(config.scan.value(), config.tomography.value().rotation_is_fast) {}

  const std::vector<double>& translation;
  const std::vector<double>& rotation;
  const char* translation_key;  ///< Its key in the config's `scan`.
};

}  // namespace scatterd
