#pragma once

#include <algorithm>
#include <deque>
#include <mutex>
#include <string>

namespace scatterd {

/// What a parser or an encoder remembers of the latest series, by name. Any thread may use it.
template <class State>
class RecentSeries {
 public:
  /// Calls `use` with the series' state, under a lock, and returns its result. A new state is `State{}`.
  template <class Use>
  auto with(const std::string& series, Use use) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(states_, series, &NamedState::first);
    if (found != states_.end()) return use(found->second);
    if (states_.size() == kept) states_.pop_back();
    return use(states_.emplace_front(series, State{}).second);
  }

 private:
  using NamedState = std::pair<std::string, State>;
  static constexpr std::size_t kept = 64;

  std::mutex mutex_;
  std::deque<NamedState> states_;  ///< The newest first.
};

}  // namespace scatterd
