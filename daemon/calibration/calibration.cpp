#include "daemon/calibration/calibration.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/calibration/geometry/detector.hpp"
#include "daemon/calibration/geometry/splitter.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

void add_image(Calibration& calibration, const std::string& role, std::string origin, Image image) {
  calibration.check_shape(image.shape, origin);
  const std::uint64_t checksum = Hash().add(image.shape.rows).add(image.values).value();
  calibration.images[role] =
      std::make_shared<CorrectionImage>(CorrectionImage{std::move(origin), std::move(image), checksum});
}

/// Whether `flat` equals the detector's `factors` or their reciprocals. Pixels whose factor is not positive
/// are ignored.
bool is_same_field(const std::vector<float>& flat, const std::vector<float>& factors) {
  const auto all_match = [&](auto ratio) {
    return std::ranges::equal(
        flat, factors, [&](float a, float b) { return !(b > 0) || std::abs(ratio(a, b) - 1) < 1e-4F; });
  };
  return all_match(std::divides<>()) || all_match(std::multiplies<>());
}

void orient_mask(Image& mask, const std::string& location, const CorrectionsConfig& corrections) {
  if (!corrections.flip_mask && lowercase(location).ends_with(".mask")) {
    log_warning(
        "Dioptas saves a .mask upside down; set corrections.flip_mask to true if {} is one, or to false if "
        "not",
        quoted_text(location));
  }
  const std::size_t rows = corrections.flip_mask.value_or(false) ? mask.shape.rows : 0;
  const auto row = [&](std::size_t index) {
    return std::span(mask.values).subspan(index * mask.shape.columns, mask.shape.columns);
  };
  for (std::size_t index = 0; index < rows / 2; ++index)
    std::ranges::swap_ranges(row(index), row(rows - 1 - index));
}

/// Takes the detector's word for which of its values are data.
void take_markers(Validity& validity, const DetectorInfo& detector) {
  validity.saturation = detector.saturation;
  validity.underload = detector.underload;
  if (!detector.error_value) return;
  const double error = *detector.error_value;
  // A detector that has a marker of its own does not use the other negative values as such.
  if (!validity.underload && error < -2) validity.underload = error + 1;
  if (error < validity.underload.value_or(validity.markers ? 0 : error)) return;
  if (!validity.dummy) {
    validity.dummy = error;
    validity.delta_dummy = 0;
  } else if (std::abs(*validity.dummy - error) > validity.delta_dummy) {
    log_warning("the detector's error_value of {} is not used, since the config has corrections.dummy",
                error);
  }
}

}  // namespace

std::map<std::string, std::string> image_locations(const Config& config) {
  const CorrectionsConfig& given = config.corrections;
  std::map<std::string, std::string> all{{"mask", given.mask},
                                         {"dark", given.dark},
                                         {"flat", given.flat},
                                         {"absorption", given.absorption},
                                         {"variance", given.variance}};
  for (std::size_t index = 0; index < given.further_masks.size(); ++index)
    all[fmt::format("mask:{}", index + 2)] = given.further_masks[index];
  if (config.photon_counting) all["photon_dark"] = config.photon_counting->dark;
  if (config.xpcs) all["xpcs_regions"] = config.xpcs->regions;
  for (const IntegrationConfig& integration : config.integrations)
    all["regions:" + integration.name] = integration.regions;
  for (const OperandConfig& operand : config.operands) all["operand:" + operand.name] = operand.image;
  std::erase_if(all, [](const auto& role) { return role.second.empty(); });
  return all;
}

const CorrectionImage* Calibration::image(const std::string& role) const {
  const auto found = images.find(role);
  return found == images.end() ? nullptr : found->second.get();
}

std::optional<Shape> Calibration::shape() const {
  if (!images.empty()) return images.begin()->second->image.shape;
  return geometry ? shape_of(*geometry) : std::nullopt;
}

void Calibration::check_shape(Shape shape, std::string_view what) const {
  for (const auto& [role, other] : images) {
    if (other->image.shape == shape) continue;
    throw InputError("{} has the shape {}, but {} has {}", what, to_string(shape), other->origin,
                     to_string(other->image.shape));
  }
  if (geometry && geometry->is_announced && shape_of(*geometry).value_or(shape) != shape) {
    throw InputError("{} has the shape {}, but the detector has announced {}", what, to_string(shape),
                     to_string(shape_of(*geometry).value_or(shape)));
  }
  try {
    // Another shape may be a binned mode of the detector. detector_mask throws if it is not.
    if (geometry && images.empty() && shape_of(*geometry).value_or(shape) != shape)
      detector_mask(*geometry, shape);
  } catch (const InputError& error) {
    throw InputError("{} does not fit the geometry: {}", what, error.what());
  }
}

std::uint64_t Calibration::checksum() const {
  Hash hash;
  hash.add(geometry ? geometry->checksum : 0)
      .add(geometric.solid_angle)
      .add(geometric.polarization.value_or(no_value));
  hash.add(normalization_factor).add(validity.dummy.value_or(no_value)).add(validity.delta_dummy);
  for (const auto& [role, image] : images) hash.add(role).add(image->checksum);
  for (const auto& [name, matrix] : matrices) hash.add(matrix->checksum);
  return hash.add(axes ? axes->checksum() : 0).add(angles.checksum()).value();
}

Calibration revised(const Calibration& first, Calibration fresh, const Config& config, bool same_axes) {
  const auto is_correction = [](const std::string& role) {
    constexpr std::array roles{"dark", "flat", "absorption", "variance", "detector_flat"};
    return is_mask(role) || std::ranges::count(roles, role) > 0;
  };
  const bool needs_variance =
      std::ranges::count(config.integrations, ErrorModel::variance, &IntegrationConfig::errors) > 0;
  std::erase_if(fresh.images, [&](const auto& image) { return !is_correction(image.first); });
  for (const auto& [role, image] : first.images) {
    if (is_correction(role) && (role != "variance" || !needs_variance || fresh.images.contains(role)))
      continue;
    fresh.check_shape(image->image.shape, image->origin);
    fresh.images[role] = image;
  }
  fresh.matrices = first.matrices;
  if (!fresh.geometry && config.needs_geometry()) fresh.geometry = first.geometry;
  if (!fresh.geometry && config.needs_geometry()) throw InputError("the new config gives it no geometry");

  const auto bins_checksum = [](const Calibration& calibration) {
    Hash hash;
    for (const auto& [role, image] : calibration.images) {
      if (is_mask(role)) hash.add(image->checksum);
    }
    return hash.add(calibration.geometry ? calibration.geometry->checksum : 0).value();
  };
  if (same_axes && bins_checksum(fresh) != bins_checksum(first))
    fresh.axes = std::make_shared<Calibration>(first);
  return fresh;
}

CalibrationFiles::CalibrationFiles(const Config& config, std::uint32_t revision)
    : config_(config), revision_(revision) {
  // The bins themselves may have to wait for a detector's geometry.
  for (const IntegrationConfig& integration : config.integrations) {
    try {
      check_spacing(integration.binning);
    } catch (const InputError& error) {
      throw InputError("the integration {}: {}", quoted_text(integration.name), error.what());
    }
  }
  if (config.geometry) geometry_files_ = {*config.geometry};
  read_files();
}

Calibration CalibrationFiles::from_files() const {
  const std::lock_guard lock(mutex_);
  return from_files_;
}

/// A checksum of the files' inodes, sizes and change times, which differs if any file may have changed.
std::uint64_t CalibrationFiles::stamp() const {
  std::vector<std::filesystem::path> files = geometry_files_;
  for (const auto& [role, location] : image_locations(config_)) files.push_back(file_of(location));
  for (const IntegrationConfig& integration : config_.integrations) files.emplace_back(integration.matrix);
  Hash hash;
  for (const std::filesystem::path& file : files) {
    struct stat status {};
    hash.add(stat(file.c_str(), &status)).add(status.st_ino).add(status.st_size);
    hash.add(status.st_ctim.tv_sec).add(status.st_ctim.tv_nsec);
  }
  return hash.value();
}

/// Only reading tells which files a PONI file names. If the stamp lacks one, it is taken anew and they are
/// read again.
Geometry CalibrationFiles::read_geometry(const std::filesystem::path& poni) {
  Geometry geometry = read_poni(poni);
  while (geometry.files != geometry_files_) {
    geometry_files_ = geometry.files;
    stamp_ = stamp();
    geometry = read_poni(poni);
  }
  return geometry;
}

// The stamp is taken first, so that a file that changes while it is read is read again.
void CalibrationFiles::read_files() {
  stamp_ = stamp();
  const CorrectionsConfig& corrections = config_.corrections;
  Calibration calibration{.revision = revision_, .config = config_.json};
  calibration.geometric = {corrections.solid_angle, corrections.polarization,
                           corrections.absolute_solid_angle};
  calibration.normalization_factor = corrections.normalization_factor;
  calibration.validity = {corrections.invalid_markers, std::nullopt, corrections.dummy,
                          corrections.delta_dummy};
  if (config_.geometry) calibration.geometry = read_geometry(*config_.geometry);
  // An Eiger's own files mark bad pixels with -2 in an unsigned type. pyFAI leaves out -3 to -1.
  if (calibration.geometry && calibration.geometry->detector->name.starts_with("Eiger"))
    calibration.validity.unsigned_markers = 3;
  for (const auto& [role, location] : image_locations(config_)) {
    const bool is_mean = role == "dark" || role == "flat" || role == "photon_dark";
    Image image = is_mean ? read_mean_image(location) : read_image(location);
    if (is_mask(role)) orient_mask(image, location, corrections);
    add_image(calibration, role, fmt::format("the {} {}", is_mask(role) ? "mask" : role, location),
              std::move(image));
  }
  for (const IntegrationConfig& integration : config_.integrations) {
    if (integration.matrix.empty()) continue;
    calibration.matrices[integration.name] =
        std::make_shared<GivenMatrix>(read_matrix(integration.matrix, config_.limits.matrix_entries));
  }
  from_files_ = std::move(calibration);
}

void CalibrationFiles::stop_following() {
  const std::lock_guard lock(mutex_);  // Files that are being read now still count.
  is_following_ = false;
}

Calibration CalibrationFiles::for_series(const DetectorInfo* detector, const SampleAngles& angles) {
  const std::lock_guard lock(mutex_);
  if (is_following_ && stamp() != stamp_) {
    try {
      const std::uint64_t before = from_files_.checksum();
      read_files();
      if (from_files_.checksum() != before) {
        from_files_.revision = ++revision_;
        log_info("the geometry or a correction image has changed: now on revision {}", from_files_.revision);
      }
    } catch (const std::exception& error) {
      log_error("the former geometry and corrections stay in use: {}", error.what());
    }
  }
  Calibration calibration = from_files_;
  calibration.angles = angles;
  if (detector != nullptr) add_detector(calibration, *detector);
  if (!calibration.geometry && config_.needs_geometry()) {
    throw InputError("there is no geometry: the config names none, and no start message gave one");
  }
  return calibration;
}

void CalibrationFiles::add_detector(Calibration& calibration, const DetectorInfo& detector) const {
  if (!calibration.geometry && config_.needs_geometry()) calibration.geometry = geometry_of(detector);
  take_markers(calibration.validity, detector);
  if (!detector.shape) return;
  if (!detector.mask.empty()) {
    add_image(calibration, "detector_mask", "the detector's mask",
              {*detector.shape, {detector.mask.begin(), detector.mask.end()}});
  }
  const CorrectionImage* flat = calibration.image("flat");
  if (detector.flat_applied && flat != nullptr) {
    if (is_same_field(flat->image.values, detector.flat)) {
      log_warning("{} is not applied, since the detector has applied that field already", flat->origin);
      calibration.images.erase("flat");
    } else {
      log_warning("{} is applied on top of the flat field that the detector has applied", flat->origin);
    }
  }
  if (detector.flat_applied || !config_.corrections.detector_flat) return;
  if (detector.flat.empty()) {
    log_warning("corrections.detector_flat is set, but the detector sent no flat field");
    return;
  }
  Image divisors{*detector.shape, detector.flat};
  for (float& value : divisors.values) value = 1 / value;
  add_image(calibration, "detector_flat", "the detector's flat field", std::move(divisors));
}

}  // namespace scatterd
