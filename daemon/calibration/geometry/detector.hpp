#pragma once

#include <filesystem>

#include "daemon/calibration/geometry/models.hpp"
#include "daemon/calibration/geometry/sensor.hpp"
#include "daemon/calibration/geometry/spline.hpp"

namespace scatterd {

/// The floats that each pixel has in `Detector::corners`: (z, y, x) for each of four corners.
inline constexpr std::size_t corner_values = 12;

/// A detector as a PONI file describes it. Pairs are {rows, columns}; lengths are in metres.
struct Detector {
  std::string name = "Detector";
  std::optional<Shape> unbinned_shape;  ///< Without one, frames may have any shape.
  std::array<std::uint32_t, 2> binning{1, 1};
  std::array<double, 2> pixel{};  ///< After binning.
  int orientation = 3;            ///< pyFAI's number, 1 to 4.
  std::optional<Sensor> sensor;

  Family family;
  /// The models that match `name`. Empty if a spline, a file or another shape sets the layout of the pixels.
  std::vector<Model> models;

  std::optional<Spline> spline;
  /// For each pixel (i, j), its corners (i, j), (i + 1, j), (i + 1, j + 1) and (i, j + 1); or empty.
  std::vector<float> corners;
  bool flat = true;                ///< If true, the z of `corners` is ignored.
  std::vector<std::uint8_t> mask;  ///< From a NeXus file, of `unbinned_shape`; or empty.

  std::vector<std::filesystem::path> files;

  /// The shape of its frames, after binning.
  std::optional<Shape> shape() const;
  std::uint64_t checksum() const;
};

/// The detector of a PONI file's `Detector` and `Detector_config` (JSON) lines. Files that they name are
/// looked for from `folder`. Throws InputError, also for whatever is not supported.
Detector make_detector(std::string_view name, std::string_view config, const std::filesystem::path& folder);

}  // namespace scatterd
