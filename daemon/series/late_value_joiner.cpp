#include "daemon/series/late_value_joiner.hpp"

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"
#include "daemon/config/memory_budget.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::size_t names_remembered = 1024;

std::size_t most_held_bytes(const Config& config) {
  return MemoryBudget(config.limits).pending_results();
}

std::size_t most_early(const Config& config) {
  return MemoryBudget(config.limits).early_values() /
         (sizeof(Frame) + 64 + config.values.size() * sizeof(double));
}

}  // namespace

LateValueJoiner::LateValueJoiner(const Config& config, std::function<void(const SeriesResults&)> deliver,
                                 std::function<void(const Handle&, const SeriesEnd&)> close)
    : config_(config), deliver_(std::move(deliver)), close_(std::move(close)) {
  for (std::size_t i = 0; i < config.values.size(); ++i) {
    if (std::ranges::count(config.late_values.value().names, config.values[i]) > 0) awaited_.push_back(i);
  }
}

bool LateValueJoiner::lacks(const ReducedFrame& result) const {
  const Frame& frame = result.frame;
  const auto is_absent = [&](std::size_t i) {
    return i >= frame.values.size() || std::isnan(frame.values[i]);
  };
  return result.state == FrameState::done && ((config_.has_late_monitor() && std::isnan(frame.monitor)) ||
                                              std::ranges::any_of(awaited_, is_absent));
}

void LateValueJoiner::opened(const Handle& series) {
  for (Waiting& former : waiting_) {
    if (former.series->name != series->name || !std::exchange(former.is_latest, false) || former.end)
      continue;
    if (auto early = early_.extract(series->name)) former.early = std::move(early.mapped());
  }
  waiting_.push_back({series});
  std::erase(closed_names_, series->name);
}

void LateValueJoiner::hold(const SeriesResults& results) {
  Waiting& waiting = *std::ranges::find(waiting_, results.series, &Waiting::series);
  PendingResults& held = waiting.held.emplace_back(results);
  held_bytes_ += held.bytes();
  const auto by_name = early_.find(results.series->name);
  auto& early = waiting.is_latest && by_name != early_.end() ? by_name->second : waiting.early;
  for (std::size_t i = 0; i < results.frames.size(); ++i) {
    const ReducedFrame& result = held.results().frames[i];
    if (result.state != FrameState::done) continue;
    if (const auto found = early.extract(result.frame.id)) {
      held.join(i, found.mapped());
      --early_count_;
    }
    if (lacks(result)) waiting.lacking[result.frame.id] = {&held, i};
  }
  release();
}

void LateValueJoiner::take(const FramesMessage& values) {
  const auto is_named = [&](const Waiting& waiting) {
    return waiting.is_latest && waiting.series->name == values.series;
  };
  const bool takes_more = std::ranges::count(closed_names_, values.series) == 0;
  for (const Frame& late : values.frames) {
    const auto waiting = std::ranges::find_if(
        waiting_, [&](const Waiting& one) { return is_named(one) && one.lacking.contains(late.id); });
    if (waiting != waiting_.end()) {
      offer(*waiting, late);
    } else if (takes_more) {
      keep_early(values.series, late);
    } else {
      log_warning("series {} is closed, so the values of its frame {} are too late",
                  quoted_text(values.series), late.id);
    }
  }
  release();
}

void LateValueJoiner::offer(Waiting& waiting, const Frame& late) {
  const auto [held, index] = waiting.lacking.at(late.id);
  held->join(index, late);
  if (!lacks(held->results().frames[index])) waiting.lacking.erase(late.id);
}

/// Keeps values whose frame has not come yet. To make room, it drops the values of series that never opened.
void LateValueJoiner::keep_early(const std::string& name, const Frame& late) {
  const auto is_full = [&] {
    return early_count_ >= most_early(config_) || early_.size() > 2 * config_.limits.open_series;
  };
  for (auto other = early_.begin(); is_full() && other != early_.end();) {
    const bool in_use = other->first == name || std::ranges::any_of(waiting_, [&](const Waiting& one) {
                          return one.series->name == other->first;
                        });
    if (!in_use) early_count_ -= other->second.size();
    other = in_use ? std::next(other) : early_.erase(other);
  }
  if (is_full()) {
    log_warning("series {}: the values of frame {} are dropped, as {} others wait for their frames",
                quoted_text(name), late.id, early_count_);
    return;
  }
  const auto [place, is_new] = early_[name].try_emplace(late.id, late);
  early_count_ += is_new ? 1 : 0;
  Frame& kept = place->second;
  if (std::isnan(kept.monitor)) kept.monitor = late.monitor;
  fill_absent(kept.values, late.values);
}

// Values that no frame took must not reach the next series of that name.
void LateValueJoiner::closed(const Handle& series, const SeriesEnd& end) {
  Waiting& waiting = *std::ranges::find(waiting_, series, &Waiting::series);
  waiting.end = end;
  early_count_ -= std::exchange(waiting.early, {}).size();
  if (std::ranges::none_of(
          waiting_, [&](const Waiting& one) { return !one.end && one.series->name == series->name; })) {
    if (const auto left = early_.extract(series->name)) early_count_ -= left.mapped().size();
    closed_names_.push_back(series->name);
    if (closed_names_.size() > names_remembered) closed_names_.pop_front();
  }
  release();
}

void LateValueJoiner::pass_on(Waiting& waiting) {
  PendingResults& held = waiting.held.front();
  for (const ReducedFrame& result : held.results().frames) {
    if (result.state == FrameState::done && waiting.lacking.erase(result.frame.id) > 0) {
      log_warning("series {}: frame {} goes on without its late values", quoted_text(waiting.series->name),
                  result.frame.id);
    }
  }
  held.give_up_on_monitors();
  deliver_(held.results());
  held_bytes_ -= held.bytes();
  waiting.held.pop_front();
}

void LateValueJoiner::release(bool at_once) {
  for (auto waiting = waiting_.begin(); waiting != waiting_.end();) {
    // Each series that waits keeps its file open, so the oldest give up if there are too many.
    const bool is_crowded_out = waiting->end && waiting_.size() > 2 * config_.limits.open_series;
    while (!waiting->held.empty()) {
      const PendingResults& first = waiting->held.front();
      const bool overdue = at_once || first.age_s() >= config_.late_values.value().timeout_s;
      if (!overdue && std::ranges::any_of(first.results().frames,
                                          [&](const ReducedFrame& result) { return lacks(result); })) {
        if (is_crowded_out) {
          log_warning("more than twice limits.open_series series wait for late values; raise it");
        } else if (held_bytes_ > most_held_bytes(config_)) {
          log_warning("results that wait for late values fill their eighth of limits.memory_mb; raise it");
        } else {
          break;
        }
      }
      pass_on(*waiting);
    }
    const std::optional<SeriesEnd>& end = waiting->end;
    if (waiting->held.empty() && end) close_(waiting->series, *end);
    waiting = waiting->held.empty() && end ? waiting_.erase(waiting) : std::next(waiting);
  }
}

}  // namespace scatterd
