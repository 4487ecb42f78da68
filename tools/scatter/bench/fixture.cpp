#include "tools/scatter/bench/fixture.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <fstream>

#include "daemon/base/hash.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/calibration/geometry/matrix.hpp"
#include "proto/codecs/codecs.hpp"

namespace scatterd::bench {
namespace {

constexpr std::uint64_t seed = 0;
constexpr double tolerance = 2e-6;

/// Decodes a frame into counts. Only the workloads' gaps hold other numbers, and those are masked.
std::vector<std::uint32_t> counts_of(const FrameFormat& format, Bytes encoded) {
  const std::vector<std::uint8_t> pixels = decode_frame(format, encoded);
  std::vector<std::uint32_t> counts(format.shape.pixels());
  with_type(format.dtype, [&](auto value) {
    for (std::size_t i = 0; i < counts.size(); ++i) {
      std::memcpy(&value, &pixels[i * sizeof value], sizeof value);
      counts[i] = static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
    }
  });
  return counts;
}

std::uint64_t events_checksum(const std::vector<std::uint32_t>& frame,
                              const std::vector<std::uint8_t>& mask) {
  std::vector<std::uint32_t> pixels, counts;
  for (std::uint32_t i = 0; i < frame.size(); ++i) {
    if (frame[i] == 0 || mask[i] != 0) continue;
    pixels.push_back(i);
    counts.push_back(frame[i]);
  }
  return Hash().add(pixels).add(counts).value();
}

/// The intensity of a bin and its Poisson error, after clipping by the spread of its pixels.
std::pair<double, double> reduced(const Matrix& matrix, std::size_t bin,
                                  const std::vector<std::uint32_t>& frame,
                                  const std::vector<float>& normalization,
                                  const std::optional<SigmaClipConfig>& clip) {
  double low = -1, high = 1e300;
  for (std::uint32_t cycle = 0;; ++cycle) {
    double signal = 0, variance = 0, divisor = 0, squares = 0, spread = 0;
    for (std::size_t i = matrix.offsets[bin]; i < matrix.offsets[bin + 1]; ++i) {
      const double weight = matrix.weights[i], count = frame[matrix.pixels[i]],
                   factor = normalization[matrix.pixels[i]];
      const double value = count / factor, share = weight * factor,
                   before = divisor == 0 ? value : signal / divisor;
      if (value < low || value > high || weight == 0) continue;
      signal += weight * count;
      variance += weight * weight * std::max(1.0, count);
      divisor += share;
      squares += share * share;
      spread += share * share * (value - before) * (value - signal / divisor);
    }
    if (divisor == 0) return {0, 0};
    if (!clip || cycle == clip->cycles) return {signal / divisor, std::sqrt(variance) / divisor};
    low = std::max(low, signal / divisor - clip->threshold * std::sqrt(spread / squares));
    high = std::min(high, signal / divisor + clip->threshold * std::sqrt(spread / squares));
  }
}

}  // namespace

Fixture::Fixture(const Workload& workload, const std::optional<IntegrationConfig>& integration, bool events,
                 const std::filesystem::path& folder)
    : format_(workload.format), frames_(FrameGenerator(workload).encoded_frames(seed, distinct_frames)) {
  std::ofstream(folder / (workload.name + ".poni")) << workload.poni_text;
  config_.geometry = folder / (workload.name + ".poni");
  config_.corrections.polarization = 0.99;
  if (integration) config_.integrations.push_back(*integration);
  if (events) config_.events.emplace();
  compute_expected();
}

void Fixture::compute_expected() {
  const Calibration calibration = CalibrationFiles(config_).for_series(nullptr);
  const std::vector<std::uint8_t> mask = combined_mask(calibration, format_.shape);
  const std::vector<float> normalization = normalization_of(calibration, format_.shape);
  const Matrix matrix = config_.integrations.empty()
                            ? Matrix{.offsets = {0}}
                            : build_matrix(calibration.geometry.value(), format_.shape, mask,
                                           config_.integrations[0].binning, config_.limits.matrix_entries);
  expected_.resize(frames_.size());
  parallel_for(frames_.size(), [&](std::size_t index) {
    const std::vector<std::uint32_t> frame = counts_of(format_, frames_[index]);
    Expected& expected = expected_[index];
    if (config_.events) expected.events = events_checksum(frame, mask);
    for (std::size_t bin = 0; bin < matrix.bins(); ++bin) {
      const auto [intensity, sigma] =
          reduced(matrix, bin, frame, normalization, config_.integrations[0].sigma_clip);
      expected.intensity.push_back(intensity);
      expected.sigma.push_back(sigma);
    }
  });
}

double Fixture::mean_bytes() const {
  double bytes = 0;
  for (const auto& frame : frames_) bytes += static_cast<double>(frame.size());
  return bytes / distinct_frames;
}

void Fixture::check_pattern(std::uint64_t id, std::span<const float> intensity,
                            std::optional<std::span<const float>> sigma) const {
  const Expected& expected = expected_[id % distinct_frames];
  // With clipping, rounding decides whether some pixels are dropped, so a few numbers may be further off.
  int on_edges = config_.integrations.at(0).sigma_clip ? 6 : 0;
  const auto close = [&](double got, double want) {
    return std::abs(got - want) <= tolerance * want ||
           (on_edges-- > 0 && std::abs(got - want) <= 0.02 * want);
  };
  if (std::ranges::equal(intensity, expected.intensity, close) &&
      (!sigma || std::ranges::equal(*sigma, expected.sigma, close)))
    return;
  throw std::runtime_error(fmt::format("the pattern of frame {} is wrong", id));
}

void Fixture::check_events(std::uint64_t id, Bytes pixels, Bytes counts) const {
  if (Hash().add(pixels).add(counts).value() == expected_[id % distinct_frames].events) return;
  throw std::runtime_error(fmt::format("the events of frame {} are wrong", id));
}

}  // namespace scatterd::bench
