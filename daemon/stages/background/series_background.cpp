#include "daemon/stages/background/series_background.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/formats/stored_axes.hpp"
#include "daemon/stages/analyser.hpp"
#include "daemon/stages/background/factors.hpp"
#include "daemon/stages/background/stored_background.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

/// A series whose name makes it a background.
struct Candidate {
  std::weak_ptr<const Series> series;
  std::string name;
  /// It takes the place of those before it, even if it fails. A continuation has to earn that.
  bool replaces;
  std::shared_ptr<const StoredBackground> background;

  bool has_closed() const {
    const std::shared_ptr<const Series> held = series.lock();
    return !held || held->shortfalls.are_final;
  }
};

/// The candidates of one integration, in the order in which they opened.
using Candidates = std::vector<std::shared_ptr<Candidate>>;

struct EarlierBackgrounds {
  std::map<std::string, Candidates> by_integration;
};

Candidates& candidates_for(LastingState& lasting, const std::string& integration) {
  return lasting.get<EarlierBackgrounds>().by_integration[integration];
}

/// Gives the candidate that is the background now, or null.
std::shared_ptr<const Candidate> latest_of(const Candidates& all) {
  const auto found = std::find_if(all.rbegin(), all.rend(),
                                  [](const auto& one) { return one->replaces && one->has_closed(); });
  return found == all.rend() ? nullptr : *found;
}

/// Pools a series that is a background.
class BackgroundSeries final : public Accumulator {
 public:
  BackgroundSeries(const AccumulatorInputs& inputs, const PatternAxes& axes, std::shared_ptr<Candidate> own)
      : source_("the series " + quoted_text(own->name)),
        axes_(axes),
        factors_(inputs.config, axes.config.background.value()),
        all_(candidates_for(inputs.lasting, axes.config.name)),
        own_(std::move(own)),
        pool_(inputs.config, axes) {}

  void add(const SeriesResults& results) override {
    for (const ReducedFrame& frame : results.frames) {
      if (frame.state == FrameState::done) pool_.add(results, frame);
    }
    pool_.take_judgements();
  }

  void finish(const SeriesEnd& end) override {
    own_->replaces = own_->replaces || is_more_than_stragglers(end);
    if (!own_->replaces)
      return log_warning("the late frames of {} are in no background, which stays as it was", source_);
    pool_.finish();
    const double transmission =
        factors_.background_transmission([&](std::size_t index) { return pool_.values().at(index); });
    if (pool_.frames() == 0 || std::isnan(transmission))
      return log_warning("{} is no background: it lacks monitors or its transmission", source_);
    own_->background = std::make_shared<StoredBackground>(
        background_of(source_, axes_, pool_.pooled(), pool_.frames(), transmission));
  }

 private:
  /// A continuation with all its frames is a new acquisition under an old name. One with most of them is a
  /// better background than the part that it continues, but not than a newer series.
  bool is_more_than_stragglers(const SeriesEnd& end) const {
    const auto last = std::find_if(all_.rbegin(), all_.rend(), [](const auto& one) { return one->replaces; });
    if (last == all_.rend() || end.late_announcement || end.totals.done == end.length) return true;
    return (*last)->name == own_->name && (!(*last)->background || 2 * end.totals.done > end.length);
  }

  std::string source_;
  const PatternAxes& axes_;
  Factors factors_;
  const Candidates& all_;
  std::shared_ptr<Candidate> own_;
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
  const Candidates& all = candidates_for(inputs.lasting, axes.config.name);
  const BackgroundConfig& config = axes.config.background.value();
  const std::string series = quoted_text(inputs.first.series->name);
  const auto is_awaited = [&](const auto& one) {
    return !one->has_closed() && one->series.lock() != inputs.first.series;
  };
  if (std::ranges::any_of(all, is_awaited))
    log_warning("series {} begins before its background's series has closed", series);
  const std::shared_ptr<const Candidate> latest = latest_of(all);
  if (!latest) {
    if (!is_background_series(config, inputs.first.series->name))
      log_warning(
          "series {} has no background, since no series {} came before it; scatter analyze can subtract one",
          series, quoted_text(config.series));
    return nullptr;
  }
  const std::shared_ptr<const StoredBackground>& background = latest->background;
  if (!background) {
    log_warning("series {} has no background, since the series {} gave none", series,
                quoted_text(latest->name));
    return nullptr;
  }
  if (const std::string difference = axes_difference(background->axes, axes); !difference.empty()) {
    log_warning("series {} has no background, since {} is on another axis: {}", series, background->source,
                difference);
    return nullptr;
  }
  log_info("series {} has {} as its background", series, background->source);
  return background;
}

}  // namespace

void note_background_series(LastingState& lasting, const std::shared_ptr<const Series>& series) {
  for (const IntegrationConfig& integration : series->config->integrations) {
    if (!integration.background || !is_background_series(*integration.background, series->name)) continue;
    Candidates& all = candidates_for(lasting, integration.name);
    const std::shared_ptr<const Candidate> latest = latest_of(all);
    std::erase_if(all, [&](const auto& one) { return one != latest && one->has_closed(); });
    all.push_back(std::make_shared<Candidate>(Candidate{series, series->name, !series->continuation}));
  }
}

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
      for (const std::shared_ptr<Candidate>& one : candidates_for(inputs.lasting, axes.config.name)) {
        if (one->series.lock() == inputs.first.series)
          all.push_back(std::make_unique<BackgroundSeries>(inputs, axes, one));
      }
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
