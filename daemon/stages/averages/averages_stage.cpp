// Pools an integration over groups of frames, or over the series, and analyses each average as if it were a
// frame.
#include <algorithm>

#include "daemon/base/log.hpp"
#include "daemon/config/second_axis.hpp"
#include "daemon/stages/analyser.hpp"
#include "daemon/stages/averages/curve_pool.hpp"
#include "daemon/stages/frame_groups.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

/// A message lists no more of the frames that were left out. The file has them all.
constexpr std::size_t most_listed = 4096;

struct Pooled {
  std::optional<CurvePool> pool;
  std::vector<std::uint64_t> left_out;
};

/// Gives how many groups may be open: enough for frames that are a few thousand ids out of order, as far as
/// 32 MiB allow.
std::uint64_t most_open(const PatternAxes& axes, std::uint64_t size) {
  const std::uint64_t arrays = axes.config.averages().reject
                                   ? 44 + 5 * std::min<std::uint64_t>(size, CurvePool::most_waiting(axes))
                                   : 4;
  const std::uint64_t affordable = 32 * mebibyte / (axes.bins() * arrays * sizeof(double));
  return 2 + std::min(affordable, 4096 / std::max<std::uint64_t>(size, 1));
}

class Average final : public Accumulator {
 public:
  /// A group has `size` adjacent ids. With 0, the series is one group.
  Average(const AccumulatorInputs& inputs, const PatternAxes& axes, std::uint64_t size)
      : config_(inputs.config),
        series_(*inputs.first.series),
        axes_(axes),
        analysis_(inputs.first.description->analysis),
        analyser_(inputs.analyser),
        size_(size),
        path_(axes.config.name + (size == 0 ? "/series_average" : "/average")),
        emit_(inputs.emit),
        groups_(series_, size, most_open(axes, size),
                [this](auto& group) { give(group.index, group.state); }) {}

  void add(const SeriesResults& results) override {
    for (const ReducedFrame& result : results.frames) {
      if (result.state != FrameState::done) continue;
      groups_.add(groups_.index_of(result.frame.id), 1, [&](auto& group) {
        std::optional<CurvePool>& pool = group.state.pool;
        (pool ? *pool : pool.emplace(config_, axes_, group.index * size_)).add(results, result);
        take_judgements(group.state);
      });
    }
    record_judgements();
  }

  void finish(const SeriesEnd& /*end*/) override {
    groups_.finish();
    record_judgements();
    if (left_out_ > 0) {
      log_info(
          "series {}: {} frames differ from their reference and are not in {}, whose frame_test says which",
          quoted_text(series_.name), left_out_, quoted_text(path_));
    }
  }

 private:
  void take_judgements(Pooled& pooled) {
    for (const CurvePool::Judgement& judgement : pooled.pool.value().take_judgements()) {
      judgements_.push_back(judgement);
      left_out_ += judgement.is_left_out ? 1 : 0;
      if (judgement.is_left_out && pooled.left_out.size() < most_listed)
        pooled.left_out.push_back(judgement.id);
    }
  }

  /// Each run of adjacent ids goes to the file at once.
  void record_judgements() {
    for (auto next = judgements_.begin(); next != judgements_.end();) {
      DerivedResult derived{.group = path_ + "/frame_test", .row = next->id};
      std::vector<double> probabilities;
      std::vector<std::uint8_t> flags;
      for (; next != judgements_.end() && next->id == derived.row + flags.size(); ++next) {
        probabilities.push_back(next->probability);
        flags.push_back(next->is_left_out ? 1 : 0);
      }
      derived.add("probability", std::move(probabilities));
      derived.add("left_out", std::move(flags));
      emit_(std::move(derived));
    }
    judgements_.clear();
  }

  void give(std::uint64_t row, Pooled& pooled) {
    CurvePool& pool = pooled.pool.value();
    pool.finish();
    take_judgements(pooled);
    if (pool.frames() == 0) return;
    DerivedResult derived{.topic = size_ == 0 ? Topic::series_average : Topic::average,
                          .integration = axes_.config.name,
                          .unit = axes_.unit(),
                          .ids = {row * size_},
                          .group = path_,
                          .row = row};
    derived.add("radial", axes_.radial);
    if (!axes_.azimuthal.empty()) derived.add(second_name(axes_.config.binning), axes_.azimuthal);
    derived.add("frames", std::vector{pool.frames()});
    const CurvePool::Arrays arrays = pool.pooled();
    for (std::size_t i = 0; i < usual_arrays; ++i)
      derived.add(std::string(pattern_arrays.at(i).published), arrays.at(i), one_row_of(axes_.shape()));
    if (axes_.config.averages().reject) derived.add("left_out", std::move(pooled.left_out));
    if (analysis_ && analysis_->has_steps_for(axes_.config.name))
      add_analysis(derived, arrays, pool.values());
    emit_(std::move(derived));
  }

  static std::vector<std::uint64_t> one_row_of(std::vector<std::uint64_t> shape) {
    shape.insert(shape.begin(), 1);
    return shape;
  }

  void add_analysis(DerivedResult& derived, const CurvePool::Arrays& arrays,
                    const std::vector<double>& given) const {
    CurveTable table(config_, axes_, *analysis_, 1);
    for (std::size_t i = 0; i < usual_arrays; ++i)
      std::ranges::transform(arrays.at(i), table.array(pattern_arrays.at(i).published, 0).begin(),
                             [](double number) { return static_cast<float>(number); });
    table.given_values[0] = given;
    analyser_.analyse(*analysis_, table);
    for (std::size_t i = 0; i < given.size(); ++i)
      derived.add("values/" + config_.values[i], std::vector{given[i]});
    for (const GroupResults& group : std::span(table.groups()).subspan(1)) {
      for (const Column& column : group.group->columns) {
        const ColumnView cells = group.column(column.name);
        std::vector<double> numbers(column.cell_bytes() / size_of(column.type));
        for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = cells.number(0, i);
        derived.add(name_in_average(axes_.config.name, group.group->name, column.name), std::move(numbers),
                    one_row_of(column.shape));
      }
    }
  }

  const Config& config_;
  const Series& series_;
  const PatternAxes& axes_;
  std::shared_ptr<const Analysis> analysis_;
  const Analyser& analyser_;
  std::uint64_t size_, left_out_ = 0;
  std::string path_;
  Emit emit_;
  std::vector<CurvePool::Judgement> judgements_;
  FrameGroups<Pooled> groups_;
};

bool is_wanted(const Config& config) {
  return std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return one.average.has_value(); });
}

Accumulators accumulate(const AccumulatorInputs& inputs) {
  Accumulators all;
  for (const PatternAxes& axes : inputs.first.description->patterns) {
    const AverageConfig average = axes.config.averages();
    if (average.frames > 0) all.push_back(std::make_unique<Average>(inputs, axes, average.frames));
    if (average.series) all.push_back(std::make_unique<Average>(inputs, axes, 0));
  }
  return all;
}

}  // namespace

constinit const StageType averages_stage{
    .name = "averages", .is_wanted = is_wanted, .needs = curves, .accumulate = accumulate};

}  // namespace scatterd
