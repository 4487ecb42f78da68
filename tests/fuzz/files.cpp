// What users' files hold. Each parser of a target gets every input.
#include <algorithm>

#include "daemon/calibration/geometry/spline.hpp"
#include "daemon/calibration/given_matrix.hpp"
#include "daemon/config/certificate.hpp"
#include "daemon/config/expression.hpp"
#include "daemon/config/reading.hpp"
#include "daemon/formats/stack.hpp"
#include "tests/fuzz/target.hpp"
#include "tools/scatter/files/names.hpp"
#include "tools/scatter/init/pyfai_job.hpp"
#include "tools/scatter/reduce/value_table.hpp"

// The fuzzer is linked without the stages, so no stage adds a value to those of the config.
std::vector<std::string> scatterd::Config::value_names() const {
  return values;
}

namespace scatterd::fuzz {
namespace {

constexpr std::size_t most_pixels = 1 << 16;
const char* const no_folder = "/nonexistent";

/// CBF, EDF, NPY, msk and NPZ. The parsers of HDF5 and TIFF are their libraries'.
void images(Bytes input) {
  const std::string_view text = text_of(input);
  if (text.find("\x89HDF") != std::string_view::npos || text.starts_with("II") || text.starts_with("MM"))
    return;
  const std::filesystem::path path = file_with(input);
  if (text.starts_with("PK")) {
    read_matrix(path, most_pixels);
    return;
  }
  const auto stack = open_stack(path);
  for (std::uint64_t i = 0; i < std::min<std::uint64_t>(stack->size(), 3); ++i) {
    const std::optional<StoredImage> image = stack->image(i);
    if (!image || image->shape.pixels() > most_pixels) continue;
    may_refuse([&] { frame_of(*image); });
    require(image_of(*image).values.size() == image->shape.pixels());
  }
}

void config(Bytes input) {
  const std::string_view text = text_of(input);
  may_refuse([&] { parse_certificate(text); });
  may_refuse([&] { translate_expression(text, {{"dark", "dark.npy"}, {"gain"}}); });
  const Config read = read_settings(text, no_folder);
  require(read_settings(read.json, no_folder).json == read.json);
}

void geometry(Bytes input) {
  const std::string_view text = text_of(input);
  may_refuse([&] {
    const Spline spline = parse_spline(text);
    SurfaceSampler(spline.shift_x, {spline.x_min, 1, spline.x_max}).at(1);
  });
  may_refuse([&] { parse_pyfai_job(text, no_folder); });
  const Geometry read = parse_poni(text, no_folder);
  const Shape shape = shape_of(read).value_or(Shape{3, 4});
  if (shape.pixels() <= 256) build_matrix(read, shape, detector_mask(read, shape), {.bins = 5}, most_pixels);
}

/// Tables of values in any text encoding, and lists of file names.
void tables(Bytes input) {
  const std::filesystem::path path = file_with(input);
  for (const bool by_time : {false, true}) {
    may_refuse([&] {
      Config config{.values = {"rotation", "temperature"}};
      Frame frame{.time = 1};
      ValueTable(path, config, 2, by_time).fill(frame);
    });
  }
  std::vector<std::string> names;
  for (const auto& line : split(input, "\n")) split_name(names.emplace_back(text_of(line)));
  require(!naturally_before(names.front(), names.back()) || !naturally_before(names.back(), names.front()));
  std::ranges::sort(names, naturally_before);
  sequence_numbers(names);
}

const Target targets[] = {{"images", images}, {"config", config}, {"geometry", geometry}, {"tables", tables}};

}  // namespace
}  // namespace scatterd::fuzz
