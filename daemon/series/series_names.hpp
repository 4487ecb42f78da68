// How the series of one of several detectors are named, in the log and on the disk.
#pragma once

#include "proto/text.hpp"
#include "scatterd/config.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

/// Gives the series' name in quotes, and whose it is if the daemon has several detectors.
inline std::string shown_name(const Series& series) {
  const bool has_owner = series.config && !series.config->detector.empty();
  return quoted_text(series.name) + (has_owner ? " of " + series.config->detector : "");
}

/// Each of several detectors writes into its own folder below the daemon's. This makes an absolute `file` in
/// the daemon's folder relative, so that it names a file in the detector's. Any other stays as it is.
inline std::string file_for_detector(const Config& config, const std::string& file) {
  if (config.detector.empty() || !config.write || !file.starts_with('/')) return file;
  const std::filesystem::path own = config.write->directory.lexically_normal();
  for (const std::filesystem::path& folder : {own, own.parent_path()}) {
    const std::filesystem::path inside =
        std::filesystem::path(file).lexically_normal().lexically_relative(folder);
    if (!inside.empty() && *inside.begin() != "..") return inside == "." ? "./" : inside.string();
  }
  return file;
}

}  // namespace scatterd
