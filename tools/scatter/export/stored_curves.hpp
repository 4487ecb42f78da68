#pragma once

#include <filesystem>
#include <map>

#include "daemon/outputs/nexus/layout.hpp"

namespace scatterd {

struct Curve {
  /// An empty bin is NaN. Without an error model, `sigma` is empty.
  std::vector<double> intensity, sigma;
};

/// Reads one integration's curves from a result file, which may still be open for writing. It needs
/// h5::lock() held for all its life. Every function throws InputError or h5::Error.
class StoredCurves {
 public:
  /// `integration` may be empty if the file has one curve.
  StoredCurves(const std::filesystem::path& path, std::string integration);

  hid_t file() const { return file_; }
  const std::string& name() const { return name_; }
  const std::vector<FrameState>& states() const { return states_; }
  const std::vector<double>& radial() const { return radial_; }
  /// The file has no curve for each frame, but the average of the series. That is given as the frame 0.
  bool has_only_average() const { return group_ != "data"; }
  bool has_errors() const { return arrays_.contains("I_errors"); }

  /// Gives nothing for a frame that is not done, has no intensities, or was left out by `write.every`.
  std::optional<Curve> curve(std::uint64_t frame) const;

  /// Pools the frames as if they were one exposure. Each must have a curve.
  Curve pooled(const std::vector<std::uint64_t>& frames) const;

 private:
  std::vector<double> row(const std::string& array, std::uint64_t frame) const;

  h5::Handle file_;
  std::string name_, group_ = "data";
  std::vector<FrameState> states_;
  std::vector<double> radial_;
  std::map<std::string, h5::Handle> arrays_;
};

}  // namespace scatterd
