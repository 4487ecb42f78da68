#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scatterd/messages.hpp"

namespace scatterd {

struct Detector;

/// Where the detector stands, in pyFAI's terms: metres and radians.
struct Geometry {
  std::shared_ptr<const Detector> detector;
  double distance = 0, poni1 = 0, poni2 = 0, rot1 = 0, rot2 = 0, rot3 = 0;
  std::optional<double> wavelength;
  bool parallax = false;
  bool is_announced = false;  ///< A detector gave it for its present mode, so frames can have no other shape.

  std::string poni_text;                     ///< A PONI file that gives this geometry.
  std::vector<std::filesystem::path> files;  ///< Every file that it was read from.
  std::uint64_t checksum = 0;                ///< Covers everything that moves or masks a pixel.
};

/// Throws InputError naming the file and the cause, also for whatever is not supported.
Geometry read_poni(const std::filesystem::path& path);

/// Like `read_poni`, for the text of a PONI file. Files that it names are relative to `folder`.
Geometry parse_poni(std::string_view text, const std::filesystem::path& folder);

/// The untilted geometry that a detector's start message gives; throws InputError naming what it lacks.
Geometry geometry_of(const DetectorInfo& info);

/// Where the direct beam meets the detector's plane: x and y in metres, from the origin of `poni2` and
/// `poni1`.
std::array<double, 2> beam_centre(const Geometry& geometry);

/// The shape that frames must have, if the geometry fixes one.
std::optional<Shape> shape_of(const Geometry& geometry);

/// 1 for each pixel that the detector itself leaves out, such as module gaps. Like the functions that
/// follow, it throws InputError naming both shapes if the detector cannot make frames of `shape`.
std::vector<std::uint8_t> detector_mask(const Geometry& geometry, Shape shape);

struct GeometricCorrections {
  bool solid_angle = true;
  std::optional<double> polarization;  ///< -1 to 1; +1 is horizontal.
  bool absolute = false;  ///< Gives solid angles in steradians, not relative to normal incidence.
};

/// For each pixel, the product of solid angle and polarization.
std::vector<float> geometric_normalization(const Geometry& geometry, Shape shape,
                                           const GeometricCorrections& corrections);

}  // namespace scatterd
