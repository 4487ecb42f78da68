#include "tools/scatter/simulation/sample.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "daemon/base/parallel.hpp"
#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {
namespace {

constexpr auto makers = std::to_array<std::pair<std::string_view, Sample (*)(const SampleOptions&)>>(
    {{"ramp", ramp_sample}, {"saxs", saxs_sample}, {"ct", ct_sample}, {"film", film_sample}});

/// Turns curves into frames. A curve is evaluated at even steps of q, and pixels interpolate between those.
class Camera {
 public:
  explicit Camera(const Sample& sample) : format_(sample.detector.format) {
    const Geometry geometry = parse_poni(sample.detector.poni_text, {});
    factors_ = geometric_normalization(geometry, format_.shape, {.polarization = simulated_polarization});
    for (std::size_t i = 0; i < sample.shadow.size(); ++i) factors_[i] *= sample.shadow[i] == 0 ? 1.F : 0.F;
    q_ = radial_positions(geometry, format_.shape, "q_nm^-1");
    q_step_ = std::ranges::max(q_) / (steps - 1);
  }

  std::vector<std::uint8_t> encoded(const Exposure& exposure, std::uint64_t seed) const {
    std::vector<double> table(steps + 1);
    for (std::size_t step = 1; !exposure.image && step <= steps; ++step)
      table[step] = exposure.curve(static_cast<double>(step) * q_step_);
    table[0] = table[1];  // A power law has no value at 0.
    std::vector<std::uint32_t> counts(q_.size());
    for (std::size_t i = 0; i < counts.size(); ++i) {
      const double place = q_[i] / q_step_;
      const auto step = static_cast<std::size_t>(place);
      const double mean = exposure.image
                              ? exposure.image(i)
                              : std::lerp(table[step], table[step + 1], place - static_cast<double>(step));
      counts[i] = poisson_.draw(PoissonField::place_of(static_cast<float>(factors_[i] * mean)),
                                static_cast<std::uint32_t>(scrambled(seed + i) >> 32));
    }
    return encode_frame(format_, bytes_of(std::span<const std::uint32_t>(counts)));
  }

 private:
  static constexpr std::size_t steps = 16384;

  FrameFormat format_;
  std::vector<float> factors_;
  std::vector<double> q_;
  double q_step_ = 0;
  PoissonField poisson_ = PoissonField::of_every_mean();
};

}  // namespace

std::vector<std::string> sample_names() {
  std::vector<std::string> names;
  names.reserve(makers.size());
  for (const auto& [name, make] : makers) names.emplace_back(name);
  return names;
}

Sample sample_named(std::string_view name, const SampleOptions& options) {
  for (const auto& [known, make] : makers) {
    if (known == lowercase(name)) return make(options);
  }
  throw InputError("the sample {} is none of {}", quoted_text(name), fmt::join(sample_names(), ", "));
}

Workload square_detector(std::string name, std::uint32_t side, const Station& station) {
  constexpr double width = 0.0768;
  return {.name = std::move(name),
          .format = {{side, side}, Dtype::uint32, Encoding::bslz4},
          .poni_text = fmt::format(
              "poni_version: 2\nDetector: Detector\n"
              "Detector_config: {{\"pixel1\": {0:.9g}, \"pixel2\": {0:.9g}, \"max_shape\": [{1}, {1}]}}\n"
              "Distance: {2}\nPoni1: {3:.9g}\nPoni2: {4:.9g}\nRot1: 0\nRot2: 0\nRot3: 0\nWavelength: {5}\n",
              width / side, side, station.distance, station.beam_row * width, station.beam_column * width,
              station.wavelength)};
}

std::vector<EncodedFrames> sample_frames(const Sample& sample, std::uint64_t seed) {
  const Camera camera(sample);
  std::vector<EncodedFrames> all;
  std::uint64_t made = 0, wanted = 0;
  for (const SampleSeries& series : sample.series) wanted += series.length;
  ProgressLine progress;
  std::mutex progress_mutex;
  for (const SampleSeries& series : sample.series) {
    seed = scrambled(seed);
    EncodedFrames& frames = all.emplace_back(series.length);
    parallel_for(series.length, [&](std::size_t id) {
      frames[id] = camera.encoded(series.exposure(id), scrambled(seed + id));
      const std::lock_guard lock(progress_mutex);
      progress.show_share("making the frames", ++made, wanted);
    });
  }
  return all;
}

}  // namespace scatterd
