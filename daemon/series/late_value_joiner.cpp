#include "daemon/series/late_value_joiner.hpp"

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/outputs/value_names.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::size_t series_names_remembered = 1024;
constexpr std::size_t most_value_names = 1024;

std::size_t most_held_bytes(const Config& config) {
  return MemoryBudget(config.limits).pending_results();
}

}  // namespace

LateValueJoiner::LateValueJoiner(const Config& config, std::function<void(const SeriesResults&)> deliver,
                                 std::function<void(const Handle&, const SeriesEnd&)> close)
    : config_(config), deliver_(std::move(deliver)), close_(std::move(close)), names_(config.values) {}

bool LateValueJoiner::lacks_values(const Waiting& waiting, const Frame& frame) {
  return std::ranges::any_of(waiting.awaited, [&](std::size_t i) {
    return i >= frame.values.size() || std::isnan(frame.values[i]);
  });
}

bool LateValueJoiner::lacks(const Waiting& waiting, const ReducedFrame& result) const {
  return result.state == FrameState::done &&
         ((config_.has_late_monitor() && std::isnan(result.frame.monitor)) ||
          lacks_values(waiting, result.frame));
}

/// Only names that some series keeps are learnt, so that a sender cannot fill the list.
void LateValueJoiner::learn_names(const ValueNames& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(names_, name) == 0 && names_.size() < config_.values.size() + most_value_names)
      names_.push_back(name);
  }
}

void LateValueJoiner::opened(const Handle& series) {
  for (Waiting& former : waiting_) former.is_latest &= former.series->name != series->name;
  Waiting& waiting = waiting_.emplace_back(Waiting{series});
  const ValueNames& named = series->config->values;
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (std::ranges::count(config_.late_values.value().names, named[i]) > 0) waiting.awaited.push_back(i);
  }
  learn_names(named);
  if (auto early = unopened_.extract(series->name)) waiting.early = std::move(early.mapped());
  std::erase(closed_names_, series->name);
  opened_last_ = series.get();
}

void LateValueJoiner::join(Waiting& waiting, PendingResults& held, std::size_t index, Frame late) const {
  late.values = rearranged(late.values, names_, waiting.names.value(), waiting.series->name);
  held.join(index, late);
}

void LateValueJoiner::hold(const SeriesResults& results) {
  Waiting& waiting = *std::ranges::find(waiting_, results.series, &Waiting::series);
  if (results.description && !waiting.names)
    learn_names(waiting.names.emplace(given_names_of(*results.series)));
  PendingResults& held = waiting.held.emplace_back(results);
  held_bytes_ += held.bytes();
  for (std::size_t i = 0; i < results.frames.size(); ++i) {
    const ReducedFrame& result = held.results().frames[i];
    if (result.state != FrameState::done) continue;
    if (auto found = waiting.early.extract(result.frame.id)) {
      join(waiting, held, i, std::move(found.mapped()));
      --early_count_;
    }
    if (lacks(waiting, result)) waiting.lacking[result.frame.id] = {&held, i};
  }
  release();
}

/// Gives the series that takes the values for `name`, or null if that has not opened or is gone.
LateValueJoiner::Waiting* LateValueJoiner::latest_named(const std::string& name) {
  const auto found = std::find_if(waiting_.rbegin(), waiting_.rend(), [&](const Waiting& one) {
    return name.empty() ? one.series.get() == opened_last_ : one.series->name == name;
  });
  return found == waiting_.rend() || !found->is_latest ? nullptr : &*found;
}

void LateValueJoiner::take(const FramesMessage& values) {
  Waiting* waiting = latest_named(values.series);
  if (waiting == nullptr && values.series.empty())
    return log_warning("values that name no series are dropped, since none is open");
  const std::string name = waiting != nullptr ? waiting->series->name : values.series;
  const bool is_closed =
      waiting != nullptr ? waiting->end.has_value() : std::ranges::count(closed_names_, name) > 0;
  for (Frame late : values.frames) {
    if (!values.value_names.empty()) late.values = rearranged(late.values, values.value_names, names_, name);
    if (waiting != nullptr && waiting->lacking.contains(late.id)) {
      const auto [held, index] = waiting->lacking.at(late.id);
      join(*waiting, *held, index, late);
      if (!lacks(*waiting, held->results().frames[index])) waiting->lacking.erase(late.id);
    } else if (is_closed) {
      log_warning("series {} is closed, so the values of its frame {} are too late", quoted_text(name),
                  late.id);
    } else {
      keep_early(waiting, name, late);
    }
  }
  release();
}

/// To make room, this drops the values of other series that have not opened.
bool LateValueJoiner::has_room_for_early(const std::string& name) {
  const std::size_t most =
      MemoryBudget(config_.limits).early_values() / (sizeof(Frame) + 64 + names_.size() * sizeof(double));
  const auto is_full = [&] {
    return early_count_ >= most || unopened_.size() > 2 * config_.limits.open_series;
  };
  for (auto other = unopened_.begin(); is_full() && other != unopened_.end();) {
    if (other->first != name) early_count_ -= other->second.size();
    other = other->first == name ? std::next(other) : unopened_.erase(other);
  }
  return !is_full();
}

void LateValueJoiner::keep_early(Waiting* waiting, const std::string& name, const Frame& late) {
  if (!has_room_for_early(name)) {
    log_warning("series {}: the values of frame {} are dropped, as {} others wait for their frames",
                quoted_text(name), late.id, early_count_);
    return;
  }
  const auto [place, is_new] =
      (waiting != nullptr ? waiting->early : unopened_[name]).try_emplace(late.id, late);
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
  if (waiting.is_latest) closed_names_.push_back(series->name);
  if (closed_names_.size() > series_names_remembered) closed_names_.pop_front();
  release();
}

void LateValueJoiner::pass_on(Waiting& waiting) {
  PendingResults& held = waiting.held.front();
  for (const ReducedFrame& result : held.results().frames) {
    if (result.state != FrameState::done || waiting.lacking.erase(result.frame.id) == 0) continue;
    log_warning("series {}: frame {} goes on without its late values", quoted_text(waiting.series->name),
                result.frame.id);
    if (lacks_values(waiting, result.frame)) ++waiting.series->shortfalls.missing_values;
  }
  held.give_up_on_monitors();
  deliver_(held.results());
  held_bytes_ -= held.bytes();
  waiting.held.pop_front();
}

void LateValueJoiner::keep_time(double now) {
  now_ = now;
  for (Waiting& waiting : waiting_) {
    for (auto held = waiting.held.rbegin(); held != waiting.held.rend() && !held->since; ++held)
      held->since = now;
  }
  release();
}

void LateValueJoiner::release(bool at_once) {
  for (auto waiting = waiting_.begin(); waiting != waiting_.end();) {
    // Each series that waits keeps its file open, so the oldest give up if there are too many.
    const bool is_crowded_out = waiting->end && waiting_.size() > 2 * config_.limits.open_series;
    while (!waiting->held.empty()) {
      const PendingResults& first = waiting->held.front();
      const bool overdue =
          at_once || (first.since && now_ - *first.since >= config_.late_values.value().timeout_s);
      if (!overdue && std::ranges::any_of(first.results().frames, [&](const ReducedFrame& result) {
            return lacks(*waiting, result);
          })) {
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
