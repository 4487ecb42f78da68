#include "tools/scatter/simulation/workloads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "daemon/base/files.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// `scale` stretches the distance and the point of normal incidence, which keeps the angles.
std::string poni_text_for(std::string_view detector, std::string_view config, double scale = 1) {
  return fmt::format(
      "poni_version: 2\nDetector: {}\nDetector_config: {{{}}}\nDistance: {}\nPoni1: {}\nPoni2: {}\n"
      "Rot1: 0.01\nRot2: -0.02\nRot3: 0\nWavelength: 5e-11\n",
      detector, config, 0.2 * scale, 0.080 * scale, 0.075 * scale);
}

/// A plain detector on which a share `lit` of the pixels have a count.
Workload evenly_lit(const char* name, Shape shape, Encoding encoding, double lit, std::uint64_t frames) {
  const std::string config = fmt::format(R"("pixel1": 7.5e-05, "pixel2": 7.5e-05, "max_shape": [{}, {}])",
                                         shape.rows, shape.columns);
  return {.name = name,
          .format = {shape, Dtype::uint8, encoding},
          .poni_text = poni_text_for("Detector", config),
          .flat = -std::log1p(-lit),
          .frames = frames};
}

std::vector<Workload> all_workloads() {
  constexpr Shape eiger_4m{2162, 2068};
  constexpr Shape eiger_16m{4362, 4148};
  const std::string poni_4m = poni_text_for("Eiger2_4M", "");
  return {{"powder", {eiger_4m, Dtype::int32, Encoding::byte_offset}, poni_4m, {}, 1},
          {"powder16m",
           {eiger_16m, Dtype::int32, Encoding::byte_offset},
           poni_text_for("Eiger2_16M", "", 2),
           {},
           1},
          {"sparse", {eiger_4m, Dtype::uint16, Encoding::bslz4}, poni_4m, {}, 0.0005},
          evenly_lit("xpcs", {1024, 1024}, Encoding::raw, 0.025, 3000),
          evenly_lit("small", {512, 1024}, Encoding::bslz4, 0.001, 3000)};
}

/// A primitive cubic lattice reflects at each h^2 + k^2 + l^2.
/// That is every number but those of the form 4^a (8b + 7).
bool is_reflection(std::int64_t order) {
  while (order > 0 && order % 4 == 0) order /= 4;
  return order > 0 && order % 8 != 7;
}

double lab6_pattern(double q) {
  constexpr double first_ring = 15.115;
  constexpr double sigma = 0.08;
  double mean = 2 + 20 * std::exp(-q / 15);
  const std::int64_t nearest = std::llround(std::min(q * q / (first_ring * first_ring), 1e9));
  for (std::int64_t order = nearest - 1; order <= nearest + 1; ++order) {
    if (!is_reflection(order)) continue;
    const double away = (q - first_ring * std::sqrt(order)) / sigma;
    if (std::abs(away) < 8) mean += 300 * std::exp(-away * away / 2);
  }
  return mean;
}

std::vector<float> mean_image(const Workload& workload) {
  const Shape shape = workload.format.shape;
  std::vector<float> means(shape.pixels(), static_cast<float>(workload.flat));
  if (workload.rings == 0) return means;
  const std::vector<double> q =
      radial_positions(parse_poni(workload.poni_text, workload.poni_folder), shape, "q_nm^-1");
  parallel_for(shape.rows, [&](std::size_t row) {
    for (std::size_t i = row * shape.columns; i < (row + 1) * shape.columns; ++i)
      means[i] += static_cast<float>(workload.rings * lab6_pattern(q[i]));
  });
  return means;
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const Workload& workload : all_workloads()) names.push_back(workload.name);
  return names;
}

Workload workload_named(std::string_view name) {
  for (const Workload& workload : all_workloads()) {
    if (workload.name == lowercase(name)) return workload;
  }
  throw InputError("the workload {} is none of {}", quoted_text(name), fmt::join(workload_names(), ", "));
}

Workload speckle_workload(std::uint32_t side, const Speckle& speckle) {
  Workload workload = evenly_lit("speckle", {side, side}, Encoding::bslz4, 0, 3000);
  workload.poni_text = poni_text_for(
      "Detector", fmt::format(R"("pixel1": 7.5e-05, "pixel2": 7.5e-05, "max_shape": [{0}, {0}])", side),
      side * 7.5e-05 / 0.16);
  workload.speckle = speckle;
  return workload;
}

Workload lab6_workload(const std::filesystem::path& poni) {
  const std::optional<Shape> shape = shape_of(read_poni(poni));
  if (!shape)
    throw InputError("{} names no detector and gives no max_shape, so frames have no shape", poni.string());
  return {"lab6", {*shape, Dtype::int32, Encoding::byte_offset}, read_text_file(poni), poni.parent_path(), 1};
}

Workload with_encoding(Workload workload, Encoding encoding) {
  FrameFormat& format = workload.format;
  format.encoding = encoding;
  if (size_of(format.dtype) == 4)
    format.dtype = encoding == Encoding::byte_offset ? Dtype::int32 : Dtype::uint32;
  return workload;
}

FrameGenerator::FrameGenerator(const Workload& workload)
    : format_(workload.format),
      gaps_(detector_mask(parse_poni(workload.poni_text, workload.poni_folder), format_.shape)),
      field_(mean_image(workload)) {}

std::vector<std::uint8_t> FrameGenerator::pixels(std::uint64_t seed, std::uint64_t index) const {
  std::vector<std::uint8_t> frame(format_.decoded_bytes());
  const std::uint64_t start = scrambled(scrambled(seed) + index);
  with_type(format_.dtype, [&]<class T>(T) {
    const auto brightest =
        static_cast<std::uint32_t>(std::min<double>(std::numeric_limits<T>::max() - 1., 1e9));
    std::uint8_t* const out = frame.data();
    for (std::size_t i = 0; i < gaps_.size(); ++i) {
      const std::uint32_t count = field_.draw(i, static_cast<std::uint32_t>(scrambled(start + i) >> 32));
      const T pixel = gaps_[i] != 0 ? static_cast<T>(-1) : static_cast<T>(std::min(count, brightest));
      std::memcpy(out + i * sizeof pixel, &pixel, sizeof pixel);
    }
  });
  return frame;
}

std::vector<std::uint8_t> FrameGenerator::encoded(std::uint64_t seed, std::uint64_t index) const {
  return encode_frame(format_, pixels(seed, index));
}

std::vector<std::vector<std::uint8_t>> FrameGenerator::encoded_frames(std::uint64_t seed,
                                                                      std::size_t count) const {
  std::vector<std::vector<std::uint8_t>> frames(count);
  parallel_for(count, [&](std::size_t index) { frames[index] = encoded(seed, index); });
  return frames;
}

}  // namespace scatterd
