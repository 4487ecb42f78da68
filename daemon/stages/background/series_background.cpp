#include "daemon/stages/background/series_background.hpp"

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/formats/stored_axes.hpp"
#include "daemon/stages/analyser.hpp"
#include "daemon/stages/background/factors.hpp"
#include "daemon/stages/background/stored_background.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

/// Pools a series that is a background.
class BackgroundSeries final : public Accumulator {
 public:
  BackgroundSeries(const AccumulatorInputs& inputs, const PatternAxes& axes)
      : source_("the series " + quoted_text(inputs.first.series->name)),
        axes_(axes),
        factors_(inputs.config, axes.config.background.value()),
        earlier_(inputs.lasting.get<EarlierBackgrounds>()),
        pool_(inputs.config, axes) {
    ++earlier_.open[axes.config.name];
  }

  void add(const SeriesResults& results) override {
    for (const ReducedFrame& frame : results.frames) {
      if (frame.state == FrameState::done) pool_.add(results, frame);
    }
    pool_.take_judgements();
  }

  /// A background that failed must not leave an older one in its place, unnoticed.
  void finish(const SeriesEnd& /*end*/) override {
    --earlier_.open[axes_.config.name];
    earlier_.latest.erase(axes_.config.name);
    pool_.finish();
    const double transmission =
        factors_.background_transmission([&](std::size_t index) { return pool_.values().at(index); });
    if (pool_.frames() == 0 || std::isnan(transmission))
      return log_warning("{} is no background: it lacks monitors or its transmission", source_);
    earlier_.latest[axes_.config.name] = std::make_shared<StoredBackground>(
        background_of(source_, axes_, pool_.pooled(), pool_.frames(), transmission));
  }

 private:
  std::string source_;
  const PatternAxes& axes_;
  Factors factors_;
  EarlierBackgrounds& earlier_;
  CurvePool pool_;
};

/// Counts the frames that lack their transmission or thickness, for the verdict.
class FactorCheck final : public Accumulator {
 public:
  FactorCheck(const Config& config, const BackgroundConfig& background) : factors_(config, background) {}

  void add(const SeriesResults& results) override {
    for (const auto& [frame, state, row, bad_monitor] : results.frames) {
      const auto value_of = [&values = frame.values](std::size_t index) {
        return index < values.size() ? values[index] : no_value;
      };
      if (state != FrameState::done || !std::isnan(factors_.of(value_of).own)) continue;
      ++results.series->shortfalls.missing_values;
      log_warning("series {}: frame {} has no transmission or thickness above 0, and so no subtracted curve",
                  quoted_text(results.series->name), frame.id);
    }
  }
  void finish(const SeriesEnd& /*end*/) override {}

 private:
  Factors factors_;
};

std::shared_ptr<const StoredBackground> earlier_background(const AccumulatorInputs& inputs,
                                                           const PatternAxes& axes) {
  auto& earlier = inputs.lasting.get<EarlierBackgrounds>();
  const BackgroundConfig& config = axes.config.background.value();
  const std::string series = quoted_text(inputs.first.series->name);
  const auto found = earlier.latest.find(axes.config.name);
  if (earlier.open[axes.config.name] > 0)
    log_warning("series {} begins before its background's series has closed", series);
  if (found == earlier.latest.end()) {
    if (!is_background_series(config, inputs.first.series->name))
      log_warning(
          "series {} has no background, since no series {} came before it; scatter analyze can subtract one",
          series, quoted_text(config.series));
    return nullptr;
  }
  if (const std::string difference = axes_difference(found->second->axes, axes); !difference.empty()) {
    log_warning("series {} has no background, since {} is on another axis: {}", series, found->second->source,
                difference);
    return nullptr;
  }
  log_info("series {} has {} as its background", series, found->second->source);
  return found->second;
}

}  // namespace

Accumulators follow_backgrounds(const AccumulatorInputs& inputs) {
  Accumulators all;
  const std::vector<PatternAxes>& patterns = inputs.first.description->patterns;
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    const PatternAxes& axes = patterns[i];
    const std::optional<BackgroundConfig>& config = inputs.config.integrations.at(i).background;
    if (!config) continue;
    all.push_back(std::make_unique<FactorCheck>(inputs.config, *config));
    std::shared_ptr<const StoredBackground> background = config->stored.content;
    if (!background && !config->series.empty()) {
      background = inputs.analyser.backgrounds[axes.config.name] = earlier_background(inputs, axes);
      if (is_background_series(*config, inputs.first.series->name))
        all.push_back(std::make_unique<BackgroundSeries>(inputs, axes));
    }
    if (!background) continue;
    DerivedResult record{.group = subtracted_group(axes.config.name) + "/background"};
    record.add("intensity", background->intensity);
    record.add("variance", background->variance);
    inputs.emit(std::move(record));
  }
  return all;
}

}  // namespace scatterd
