// The geometry and correction images that a series is reduced with.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/calibration/given_matrix.hpp"
#include "daemon/calibration/pixel_rule.hpp"
#include "daemon/calibration/sample_angles.hpp"
#include "daemon/formats/image.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

struct CorrectionImage {
  std::string origin;  ///< For messages: "the mask /data/mask.edf".
  Image image;
  std::uint64_t checksum = 0;
};

struct Calibration {
  std::optional<Geometry> geometry;
  GeometricCorrections geometric;
  double normalization_factor = 1;
  Validity validity;
  /// By role: "mask", "dark", "flat", "detector_mask", "detector_flat". Pixels are divided by the flats.
  /// Also "absorption", "variance", "photon_dark", "xpcs_regions", "regions:INTEGRATION" and "operand:NAME".
  std::map<std::string, std::shared_ptr<const CorrectionImage>> images;

  std::map<std::string, std::shared_ptr<const GivenMatrix>> matrices;  ///< By the integration's name.

  std::uint32_t revision = 0;  ///< The config revision that the geometry and corrections come from.
  std::string config;          ///< The JSON text of that revision.
  /// The calibration that the series started with, if a reload has since changed its geometry or mask. The
  /// bins keep the axes of that calibration.
  std::shared_ptr<const Calibration> axes;
  SampleAngles angles;  ///< Those that the series has brought.

  const CorrectionImage* image(const std::string& role) const;

  /// The shape that frames must have, if anything fixes one.
  std::optional<Shape> shape() const;

  /// Throws InputError if `shape` does not fit the images or the geometry. `what` names its owner in the
  /// message.
  void check_shape(Shape shape, std::string_view what) const;

  std::uint64_t checksum() const;  ///< Covers the content, not file names or times.
};

/// The calibration for a series that continues after a reload. It takes the geometry and corrections from
/// `fresh`, and whatever else the series' `config` needs from `first`. With `same_axes`, the bins keep the
/// axes of `first`.
Calibration revised(const Calibration& first, Calibration fresh, const Config& config, bool same_axes);

/// Every image file that a config names, by its role.
std::map<std::string, std::string> image_locations(const Config& config);

/// Reads the files that a config names, and reads them again when they change. Any thread may use it.
class CalibrationFiles {
 public:
  explicit CalibrationFiles(const Config& config, std::uint32_t revision = 0);  ///< Throws InputError.

  /// The calibration from the files as last read, without anything that a detector has announced.
  Calibration from_files() const;

  /// The calibration for a series that starts now. If a changed file cannot be used, the log says why and its
  /// former content stays. Throws InputError if what the detector says does not go with the config.
  Calibration for_series(const DetectorInfo* detector, const SampleAngles& angles = {});

  /// Starts as the number that was given, and rises whenever the files are found to have changed.
  std::uint32_t revision() const { return revision_; }

  /// Between these two calls, changes of the files are not taken up.
  void stop_following();
  void follow() { is_following_ = true; }

 private:
  void read_files();
  Geometry read_geometry(const std::filesystem::path& poni);
  std::uint64_t stamp() const;
  void add_detector(Calibration& calibration, const DetectorInfo& detector) const;

  const Config& config_;
  std::atomic<std::uint32_t> revision_;
  std::atomic<bool> is_following_ = true;
  mutable std::mutex mutex_;
  Calibration from_files_;
  std::vector<std::filesystem::path> geometry_files_;  ///< The PONI file, and those that it last named.
  std::uint64_t stamp_ = 0;
};

}  // namespace scatterd
