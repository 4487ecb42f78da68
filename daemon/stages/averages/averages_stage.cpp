// Pools the sums of an integration over groups of frames, or over the series. Frames with a bad monitor are
// left out.
#include <algorithm>
#include <cmath>

#include "daemon/base/numbers.hpp"
#include "daemon/stages/frame_groups.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd {
namespace {

enum Array : std::uint8_t { intensity, sigma, signal, variance, normalization, count };

struct Pooled {
  std::array<std::vector<double>, usual_arrays> arrays;
  std::uint64_t frames = 0;
};

/// Gives how many groups may be open: enough for frames that are a few thousand ids out of order, as far as
/// 32 MiB allow.
std::uint64_t most_open(const PatternAxes& axes, std::uint64_t size) {
  const std::uint64_t affordable = 32 * mebibyte / (axes.bins() * 4 * sizeof(double));
  return 2 + std::min(affordable, 4096 / std::max<std::uint64_t>(size, 1));
}

class Average final : public Accumulator {
 public:
  /// A group has `size` adjacent ids. With 0, the series is one group.
  Average(const Series& series, const PatternAxes& axes, std::uint64_t size, Emit emit)
      : axes_(axes),
        size_(size),
        emit_(std::move(emit)),
        groups_(series, size, most_open(axes, size),
                [this](auto& group) { give(group.index, group.state); }) {}

  void add(const SeriesResults& results) override {
    for (const ReducedFrame& result : results.frames) {
      if (result.state != FrameState::done) continue;
      groups_.add(groups_.index_of(result.frame.id), 1, [&](auto& group) {
        if (result.bad_monitor) return;
        ++group.state.frames;
        for (const Array array : {signal, variance, normalization, count}) {
          const std::span<const float> values =
              results.column(axes_.config.name, pattern_arrays.at(array).published).cell<float>(result.row);
          std::vector<double>& sums = group.state.arrays[array];
          sums.resize(values.size());
          for (std::size_t bin = 0; bin < values.size(); ++bin) sums[bin] += values[bin];
        }
      });
    }
  }

  void finish(const SeriesEnd& /*end*/) override { groups_.finish(); }

 private:
  void give(std::uint64_t row, Pooled& pooled) const {
    if (pooled.frames == 0) return;
    auto& arrays = pooled.arrays;
    const IntegrationConfig& config = axes_.config;
    for (std::size_t bin = 0; bin < axes_.bins(); ++bin) {
      const double divisor = arrays[normalization][bin];
      arrays[intensity].push_back(divisor == 0 ? config.empty : arrays[signal][bin] / divisor);
      arrays[sigma].push_back(config.errors == ErrorModel::none ? 0
                              : divisor == 0                    ? config.empty
                                                                : std::sqrt(arrays[variance][bin]) / divisor);
    }
    DerivedResult derived{.topic = size_ == 0 ? Topic::series_average : Topic::average,
                          .integration = config.name,
                          .unit = axes_.unit(),
                          .ids = {row * size_},
                          .group = config.name + (size_ == 0 ? "/series_average" : "/average"),
                          .row = row};
    derived.add("radial", axes_.radial);
    if (!axes_.azimuthal.empty()) derived.add("azimuthal", axes_.azimuthal);
    derived.add("frames", std::vector{pooled.frames});
    std::vector<std::uint64_t> shape = axes_.shape();
    shape.insert(shape.begin(), 1);
    for (std::size_t i = 0; i < usual_arrays; ++i)
      derived.add(std::string(pattern_arrays.at(i).published), std::move(arrays.at(i)), shape);
    emit_(std::move(derived));
  }

  const PatternAxes& axes_;
  std::uint64_t size_;
  Emit emit_;
  FrameGroups<Pooled> groups_;
};

bool is_wanted(const Config& config) {
  return std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return one.average.has_value(); });
}

Accumulators accumulate(const AccumulatorInputs& inputs) {
  const Series& series = *inputs.first.series;
  Accumulators all;
  for (const PatternAxes& axes : inputs.first.description->patterns) {
    const AverageConfig average = axes.config.averages();
    if (average.frames > 0)
      all.push_back(std::make_unique<Average>(series, axes, average.frames, inputs.emit));
    if (average.series) all.push_back(std::make_unique<Average>(series, axes, 0, inputs.emit));
  }
  return all;
}

}  // namespace

constinit const StageType averages_stage{
    .name = "averages", .is_wanted = is_wanted, .needs = curves, .accumulate = accumulate};

}  // namespace scatterd
