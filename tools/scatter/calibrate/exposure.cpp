#include "tools/scatter/calibrate/exposure.hpp"

#include <fstream>
#include <regex>

#include "daemon/base/log.hpp"
#include "daemon/calibration/geometry/layout.hpp"
#include "daemon/formats/stack.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "proto/codecs/cbf.hpp"
#include "proto/json.hpp"

namespace scatterd::calibrate {
namespace {

constexpr std::uint64_t max_frames = 1000;
constexpr std::size_t max_pixels = 100'000'000;
constexpr std::uint32_t least_side = 64;

/// Adds what the text header of an image says. A PILATUS writes the same lines into TIFF as into CBF.
void add_header(DetectorInfo& info, const Stack& stack, const std::string& location) {
  std::string head(4096, '\0');
  std::ifstream(file_of(location), std::ios::binary).read(head.data(), std::ssize(head));
  std::ranges::replace(head, '\0', '\n');
  const auto entry = [&](const char* key) {
    return (head.starts_with("II*") ? cbf_header_entry(head, key) : stack.header_entry(0, key)).value_or("");
  };
  // ESRF's headers have metres where the others have ångströms or millimetres.
  const auto length = [&](const char* key, double most_metres, double other_unit) -> std::optional<double> {
    const std::string text = entry(key);
    const double number = std::strtod(text.c_str(), nullptr);
    if (!(number > 0)) return std::nullopt;
    return text.ends_with("nm") ? number * 1e-9 : number < most_metres ? number : number * other_unit;
  };
  info.description = entry("Detector");
  info.wavelength = length("Wavelength", 1e-6, 1e-10);
  info.pixel_x = info.pixel_y = length("Pixel_size", 2e-3, 1e-3);
  if (info.pixel_x) return;
  info.pixel_x = length("PSize_1", 1, 1);
  info.pixel_y = length("PSize_2", 1, 1);
}

void average(Exposure& exposure, const Stack& stack, const DetectorInfo& info) {
  std::vector<double> sums;
  for (std::uint64_t index = 0; index < stack.size() && exposure.frames < max_frames; ++index) {
    const std::optional<StoredImage> stored = stack.image(index);
    if (!stored) continue;
    if (exposure.frames++ > 0 && stored->shape != exposure.image.shape)
      throw InputError("its images differ in shape");
    if (stored->shape.pixels() > max_pixels ||
        std::min(stored->shape.rows, stored->shape.columns) < least_side) {
      throw InputError("it is {}; a calibration needs {} pixels each way, and takes {} in all at most",
                       to_string(stored->shape), least_side, max_pixels);
    }
    exposure.image = image_of(*stored);
    const auto [kind, bytes, big_endian] = stored->element;
    const double lowest = info.underload.value_or(kind == Element::Kind::real ? -HUGE_VAL : 0);
    const double marker =
        kind == Element::Kind::unsigned_integer ? std::ldexp(1, static_cast<int>(8 * bytes)) - 1 : HUGE_VAL;
    const double too_high =
        std::min(marker, info.saturation ? static_cast<double>(*info.saturation) + 1 : marker);
    sums.resize(stored->shape.pixels());
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const double value = exposure.image.values[i];
      const bool is_valid = std::isfinite(value) && value >= lowest && value < too_high &&
                            value != info.error_value && !(stored->dummy && stored->dummy->covers(value));
      sums[i] += is_valid ? value : no_value;
    }
  }
  if (exposure.frames == 0) throw InputError("it holds no image");
  for (std::size_t i = 0; i < sums.size(); ++i)
    exposure.image.values[i] = static_cast<float>(sums[i] / static_cast<double>(exposure.frames));
}

double wavelength_of(const ExposureOptions& options, const DetectorInfo& info) {
  if (options.wavelength && options.energy) throw InputError("give --wavelength or --energy, not both");
  // The energy is a constant over the wavelength, so one function converts both ways.
  const std::optional<double> given = options.energy ? kev_of(*options.energy) : options.wavelength;
  if (!given && !info.wavelength)
    throw InputError("{} states no wavelength; give --wavelength or --energy", options.frame);
  const double wavelength = given ? *given : *info.wavelength;
  if (!(wavelength > 1e-12 && wavelength < 1e-8)) {
    throw InputError(
        "a wavelength of {:.5g} m is not one of X-rays; --wavelength is in metres, such as 1.54e-10, and "
        "--energy is in keV",
        wavelength);
  }
  if (info.wavelength && std::abs(*info.wavelength / wavelength - 1) > 1e-3)
    log_warning("the file states a wavelength of {:.5g} m, but {:.5g} m is used", *info.wavelength,
                wavelength);
  return wavelength;
}

/// Gives pyFAI's name for a detector that calls itself, say, "Dectris EIGER2 Si 4M", if it has that shape.
std::string model_described(const std::string& description, Shape shape) {
  static const std::regex words(R"((pilatus4?|eiger2?)[23]?[ xrse]*?(?:si|(cdte))? *(\d+[km]w?))");
  const std::string text = lowercase(description.substr(0, 100));
  std::smatch match;
  const std::string name = std::regex_search(text, match, words) ? match.format("$1$2$3") : text;
  for (const Model& model : models_named(name)) {
    if (model.shape == shape) return std::string(model.name());
  }
  return {};
}

Detector choose_detector(Exposure& exposure, const ExposureOptions& options, const DetectorInfo& info) {
  const Shape shape = exposure.image.shape;
  std::string name = options.detector;
  if (name.empty() && !options.pixel) name = model_described(info.description, shape);
  Json config{{"orientation", options.orientation}};
  if (options.pixel) config["pixel1"] = config["pixel2"] = *options.pixel;
  if (name.empty() || lowercase(name) == "detector") {
    if (!options.pixel && !(info.pixel_x && info.pixel_y))
      throw InputError("{} states no detector and no pixel size; give --detector or --pixel", options.frame);
    if (!options.pixel) config.update({{"pixel1", *info.pixel_y}, {"pixel2", *info.pixel_x}});
    config["max_shape"] = {shape.rows, shape.columns};
    name = "Detector";
  } else if (models_named(name).empty()) {
    if (!std::filesystem::is_regular_file(name)) {
      throw InputError("the detector {} is no known model and no NeXus detector file; give --pixel instead",
                       quoted_text(name));
    }
    config["filename"] = std::filesystem::absolute(name).string();
    name = "NexusDetector";
  }
  Detector detector = make_detector(name, dumped(config), {});
  if (!detector.flat && !detector.corners.empty())
    throw InputError("the detector {} is not flat", options.detector);
  if (!detector.models.empty()) {
    name = detector.name;
    // Frames may be binned, and pyFAI learns that from the pixel size.
    const auto [height, width] = detector.pixel;
    const double factor = std::sqrt(Layout(detector, shape).pixel_area() / (height * width));
    if (detector.shape() != shape) config.update({{"pixel1", height * factor}, {"pixel2", width * factor}});
  }
  exposure.detector_name = name;
  exposure.detector_config = dumped(config);
  return make_detector(name, exposure.detector_config, {});
}

void place_pixels(Exposure& exposure, const Layout& layout) {
  exposure.pitch = std::sqrt(layout.pixel_area());
  std::vector<Point> points;
  for (std::uint32_t row = 0; row < layout.shape().rows; ++row) {
    layout.centres(row, points);
    for (const Point& point : points) {
      exposure.y.push_back(static_cast<float>(point.y / exposure.pitch));
      exposure.x.push_back(static_cast<float>(point.x / exposure.pitch));
    }
  }
}

void leave_out(Image& image, const std::vector<std::uint8_t>& mask) {
  for (std::size_t i = 0; i < std::min(mask.size(), image.values.size()); ++i) {
    if (mask[i] != 0) image.values[i] = NAN;
  }
}

std::vector<std::uint8_t> read_mask(const ExposureOptions& options, Shape shape) {
  const Image mask = read_image(options.mask);
  if (mask.shape != shape) {
    throw InputError("the mask {} is {}, but the frame is {}", options.mask, to_string(mask.shape),
                     to_string(shape));
  }
  if (!options.flip_mask && lowercase(options.mask).ends_with(".mask"))
    log_warning("Dioptas saves a .mask upside down; give --flip-mask if {} is one",
                quoted_text(options.mask));
  std::vector<std::uint8_t> masked(shape.pixels());
  for (std::size_t i = 0; i < masked.size(); ++i) {
    const std::size_t row = options.flip_mask ? shape.rows - 1 - i / shape.columns : i / shape.columns;
    masked[i] = mask.values[row * shape.columns + i % shape.columns] != 0;
  }
  return masked;
}

/// Finds hot pixels, and the rows and columns with no count at all, which is how some files store gaps.
std::vector<std::uint8_t> faulty_pixels(const Image& image) {
  const std::size_t rows = image.shape.rows, columns = image.shape.columns;
  std::vector<std::uint8_t> faulty(image.values.size()), lit_rows(rows), lit_columns(columns);
  for (std::size_t i = 0; i < faulty.size(); ++i) {
    if (image.values[i] > 0) lit_rows[i / columns] = lit_columns[i % columns] = 1;
  }
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0, i = row * columns; column < columns; ++column, ++i) {
      const bool is_inside = row > 0 && row + 1 < rows && column > 0 && column + 1 < columns;
      faulty[i] = !is_inside || !lit_rows[row] || !lit_columns[column] ||
                  image.values[i] > 10 * std::max(highest_neighbour(image, i), 1.0F);
    }
  }
  return faulty;
}

}  // namespace

float highest_neighbour(const Image& image, std::size_t pixel) {
  const std::size_t above = pixel - image.shape.columns, below = pixel + image.shape.columns;
  float highest = -INFINITY;
  for (const std::size_t i : {above - 1, above, above + 1, pixel - 1, pixel + 1, below - 1, below, below + 1})
    highest = image.values[i] > highest ? image.values[i] : highest;
  return highest;
}

Exposure read_exposure(const ExposureOptions& options) {
  Exposure exposure;
  DetectorInfo info;
  try {
    const std::unique_ptr<Stack> stack = open_stack(options.frame);
    info = stack->detector().value_or(DetectorInfo{});
    average(exposure, *stack, info);
    if (!stack->is_hdf5()) add_header(info, *stack, options.frame);
  } catch (const std::runtime_error& error) {
    throw InputError("cannot read {}: {}", options.frame, error.what());
  }
  exposure.wavelength = wavelength_of(options, info);
  const Detector detector = choose_detector(exposure, options, info);
  const Layout layout(detector, exposure.image.shape);
  place_pixels(exposure, layout);
  leave_out(exposure.image, layout.mask());
  if (info.shape == exposure.image.shape) leave_out(exposure.image, info.mask);
  if (!options.mask.empty()) leave_out(exposure.image, read_mask(options, exposure.image.shape));
  leave_out(exposure.image, faulty_pixels(exposure.image));
  return exposure;
}

}  // namespace scatterd::calibrate
