#include "daemon/calibration/geometry/nexus.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/handle.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The path of the last group that describes pixels.
std::string detector_path(hid_t file) {
  const auto keep_parent = [](hid_t, const char* link, const H5L_info_t*, void* found) -> herr_t {
    const std::filesystem::path path = std::filesystem::path("/") / link;
    if (path.filename() == "pixel_size" || path.filename() == "pixel_corners") {
      *static_cast<std::string*>(found) = path.parent_path();
    }
    return 0;
  };
  std::string found;
  h5::check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, keep_parent, &found), "list what it holds");
  if (found.empty())
    throw InputError("it has no pixel_size or pixel_corners, so it is no detector of pyFAI's");
  return found;
}

class DetectorGroup {
 public:
  explicit DetectorGroup(hid_t file)
      : group_(H5Gopen2(file, detector_path(file).c_str(), H5P_DEFAULT), "open it") {}

  bool has(const char* name) const { return H5Lexists(group_, name, H5P_DEFAULT) > 0; }

  /// Reads a dataset that must have these dimensions, as float or double.
  template <class T>
  std::vector<T> array(const char* name, const std::vector<hsize_t>& wanted) const {
    const std::string doing = fmt::format("read {}", name);
    const h5::Handle dataset(H5Dopen2(group_, name, H5P_DEFAULT), doing);
    const h5::Handle space(H5Dget_space(dataset), doing);
    std::vector<hsize_t> dimensions(h5::check(H5Sget_simple_extent_ndims(space), doing));
    H5Sget_simple_extent_dims(space, dimensions.data(), nullptr);
    if (dimensions != wanted) {
      throw InputError("its {} is {}, but should be {}", name, describe(dimensions), describe(wanted));
    }
    constexpr hsize_t best_compression = 2048;  // Twice what deflate can reach.
    const auto count = static_cast<hsize_t>(H5Sget_simple_extent_npoints(space));
    if (count == 0 || count > best_compression * H5Dget_storage_size(dataset)) {
      throw InputError("its {} was not written in full", name);
    }
    std::vector<T> values(count);
    const hid_t type = std::is_same_v<T, float> ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    h5::check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), doing);
    return values;
  }

  std::optional<double> number(const char* name) const {
    return has(name) ? std::optional(array<double>(name, {})[0]) : std::nullopt;
  }

  Shape shape(const char* name) const {
    const std::vector<double> pair = array<double>(name, {2});
    const auto whole = [](double v) { return v > 0 && v < 1e9 ? static_cast<std::uint64_t>(v) : 0; };
    return checked_shape(whole(pair[0]), whole(pair[1]));
  }

  /// pyFAI writes text with a fixed length.
  std::string short_text(const char* name) const {
    const std::string doing = fmt::format("read {} as text", name);
    const h5::Handle dataset(H5Dopen2(group_, name, H5P_DEFAULT), doing);
    const h5::Handle type(H5Tcopy(H5T_C_S1), doing), one(H5Screate(H5S_SCALAR), doing);
    std::array<char, 64> text{};
    H5Tset_size(type, text.size());
    h5::check(H5Dread(dataset, type, one, H5S_ALL, H5P_DEFAULT, text.data()), doing);
    return text.data();
  }

 private:
  static std::string describe(const std::vector<hsize_t>& dimensions) {
    std::string text;
    for (const hsize_t size : dimensions) text += fmt::format("{}{}", text.empty() ? "" : " x ", size);
    return text.empty() ? "a single value" : text;
  }

  h5::Handle group_;
};

void check_nothing_is_ignored(const DetectorGroup& group, const std::filesystem::path& path) {
  for (const char* image : {"flatfield", "darkcurrent"}) {
    if (group.has(image)) {
      throw InputError(
          "a {} in a detector file is not supported; save the detector without it, and name the "
          "image in the config's corrections",
          image);
    }
  }
  if (const double corners = group.number("CORNERS").value_or(4); corners != 4) {
    throw InputError("pixels with {} corners are not supported", corners);
  }
  // Negative values mark invalid pixels anyway.
  if (const double dummy = group.number("dummy").value_or(-1); dummy >= 0) {
    log_warning("{} has the dummy value {}, which is used only if corrections.dummy repeats it",
                quoted_text(path.string()), dummy);
  }
}

void read_corners(const DetectorGroup& group, Shape shape, Detector& detector) {
  detector.corners = group.array<float>("pixel_corners", {shape.rows, shape.columns, 4, 3});
  detector.mask.resize(shape.pixels());
  bool has_depth = false;
  for (std::size_t i = 0; i < detector.corners.size(); ++i) {
    if (!std::isfinite(detector.corners[i])) {
      detector.mask[i / corner_values] = 1;
    } else if (i % 3 == 0 && detector.corners[i] != 0) {
      has_depth = true;
    }
  }
  detector.flat = group.number("IS_FLAT").value_or(has_depth ? 0 : 1) != 0;
}

Detector read_detector(const DetectorGroup& group) {
  Detector detector;
  detector.name = "NexusDetector";
  // The file's `binning` is ignored, since its `shape`, `pixel_size` and arrays are already binned.
  const Shape shape = group.shape(!group.has("shape") && group.has("max_shape") ? "max_shape" : "shape");
  detector.unbinned_shape = shape;
  if (group.has("pixel_size"))
    std::ranges::copy(group.array<double>("pixel_size", {2}), detector.pixel.begin());
  const double orientation = group.number("orientation").value_or(0);
  if (orientation != 0)
    detector.orientation = std::abs(orientation) < 100 ? static_cast<int>(orientation) : -1;
  if (group.has("sensor_material")) {
    detector.sensor = {group.short_text("sensor_material"), group.number("sensor_thickness")};
  }
  if (group.has("mask")) {
    const std::vector<float> mask = group.array<float>("mask", {shape.rows, shape.columns});
    detector.mask.resize(mask.size());
    std::ranges::transform(mask, detector.mask.begin(), [](float value) { return value != 0; });
  }
  if (group.has("pixel_corners")) read_corners(group, shape, detector);
  return detector;
}

}  // namespace

Detector read_nexus_detector(const std::filesystem::path& path) {
  try {
    const auto held = h5::lock();
    const h5::Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), "open it as HDF5");
    const DetectorGroup group(file);
    check_nothing_is_ignored(group, path);
    Detector detector = read_detector(group);
    detector.files = {path};
    return detector;
  } catch (const std::runtime_error& error) {
    throw InputError("detector file {}: {}", quoted_text(path.string()), error.what());
  }
}

}  // namespace scatterd
