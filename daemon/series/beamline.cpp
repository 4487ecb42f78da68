#include "daemon/series/beamline.hpp"

#include <fmt/format.h>

#include "daemon/config/changes.hpp"
#include "daemon/series/joining/joiner.hpp"

namespace scatterd {

Beamline::Beamline(const Config& given, const MakeSink& make_sink, std::shared_ptr<Device> device)
    : has_several_(!given.detectors.empty()),
      config_(std::make_shared<const Config>(with_joined_ranges(given))) {
  const Config& config = *config_;
  validate(config);
  Sharing sharing(config, std::move(device));
  if (has_several_) sharing.open_transports(config);
  joiner_ = std::make_unique<Joiner>(config, sharing, make_sink);
  for (const Config& detector : detectors_of(config)) {
    sharing.device_share = share_of_memory(config, detector);
    on_behalf_of(detector.detector, [&] {
      engines_.emplace_back(detector, sharing, make_sink(detector.detector),
                            joiner_->sink_for(engines_.size()));
    });
    members_.push_back({detector.detector, &engines_.back(), false});
  }
  for (JoinedPattern& pattern : joiner_->patterns()) members_.push_back({pattern.name(), &pattern, true});
}

Beamline::~Beamline() {
  finish();
}

void Beamline::tick(std::size_t detector, double quiet_s) {
  engines_[detector].tick(quiet_s);
  joiner_->set_quiet_seconds(detector, quiet_s);
  if (detector > 0) return;
  // This only counts their verdicts: time stands still for their ledgers, since the joiner closes their
  // series.
  for (JoinedPattern& pattern : joiner_->patterns()) pattern.outlet().tick(0);
}

/// Each engine prepares, then has those after it reload, and then switches. So none switches unless all can.
void Beamline::reload_from(std::size_t detector, const Config& next, const std::function<void()>& when_ready,
                           Reloaded& outcome) {
  if (detector == engines_.size()) return when_ready();
  const Config& own = next.detectors[detector];
  bool is_ready = false;
  try {
    const Reloaded reloaded = engines_[detector].reload(own, [&] {
      is_ready = true;
      reload_from(detector + 1, next, when_ready, outcome);
    });
    outcome.changed |= reloaded.changed;
    for (const std::string& warning : reloaded.warnings)
      outcome.warnings.push_back(own.detector + ": " + warning);
  } catch (const InputError& error) {
    if (is_ready) throw;  // The error is a later detector's, and has its name.
    throw InputError("{}: {}", own.detector, error.what());
  }
}

Reloaded Beamline::reload(Config config) {
  const std::shared_ptr<const Config> before = this->config();
  if (!has_several_ && config.detectors.empty()) return engines_.front().reload(std::move(config));
  if (const auto keys = changes_needing_restart(*before, config); !keys.empty())
    throw InputError("a change of {} needs a restart", fmt::join(keys, ", "));
  const auto next = std::make_shared<const Config>(with_joined_ranges(std::move(config)));
  std::deque<JoinedPattern>& patterns = joiner_->patterns();
  std::vector<std::shared_ptr<PatternRevision>> revisions;
  revisions.reserve(patterns.size());
  for (const JoinedPattern& pattern : patterns)
    revisions.push_back(on_behalf_of(pattern.name(), [&] { return pattern.prepare(*next); }));
  Reloaded outcome;
  const auto switch_patterns = [&] {
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      outcome.changed |= revisions[i] != nullptr;
      if (revisions[i]) patterns[i].switch_to(revisions[i]);
    }
  };
  reload_from(0, *next, switch_patterns, outcome);
  const std::lock_guard lock(mutex_);
  config_ = next;
  outcome.revision = revision_ += outcome.changed ? 1 : 0;
  return outcome;
}

std::shared_ptr<const Config> Beamline::config() const {
  if (!has_several_) return engines_.front().config();
  const std::lock_guard lock(mutex_);
  return config_;
}

std::uint32_t Beamline::revision() const {
  if (!has_several_) return engines_.front().status().revision;
  const std::lock_guard lock(mutex_);
  return revision_;
}

void Beamline::prepare_to_finish() {
  joiner_->prepare_to_finish();
  for (Engine& engine : engines_) engine.prepare_to_finish();
}

// The engines finish side by side, since one may be waiting in the joiner for the last frames of another.
void Beamline::finish() {
  prepare_to_finish();
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < engines_.size(); ++i)
      others.emplace_back([this, i] { engines_[i].finish(); });
    engines_.front().finish();
  }
  joiner_->finish();
}

std::string Beamline::failure() const {
  for (const Engine& engine : engines_) {
    if (std::string failure = engine.failure(); !failure.empty()) return failure;
  }
  for (const JoinedPattern& pattern : joiner_->patterns()) {
    if (std::string failure = pattern.failure(); !failure.empty()) return failure;
  }
  return "";
}

}  // namespace scatterd
