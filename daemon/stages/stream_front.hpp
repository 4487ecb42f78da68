#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <set>

namespace scatterd {

/// Follows how far a stream of frames has come, in ids or in groups of them. A position that leaps more than
/// `reach` ahead may be a stray one, so it moves the front only once several in a row have leapt.
class StreamFront {
 public:
  /// So many leaps in a row show that the stream has jumped. No more positions than this lie ahead at once.
  static constexpr std::size_t most_ahead = 4;

  explicit StreamFront(std::uint64_t reach) : reach_(reach) {}

  /// The highest position that the stream has reached, plus one.
  std::uint64_t end() const { return end_; }

  /// Notes that a frame has come. Returns false if it lies ahead, and too many others do so already.
  bool note(std::uint64_t position) {
    if (position <= end_ + reach_) {
      leaps_.clear();
      advance_to(position);
      return true;
    }
    leaps_.push_back(position);
    if (leaps_.size() == most_ahead) {
      advance_to(std::ranges::min(leaps_));
      std::erase_if(leaps_, [&](std::uint64_t leap) { return leap < end_; });
    }
    if (position <= end_ + reach_) {
      advance_to(position);
    } else if (ahead_.size() < most_ahead) {
      ahead_.insert(position);
    }
    return position < end_ || ahead_.contains(position);
  }

 private:
  /// Positions that lay ahead join the stream only after a jump, or when it gets to them.
  void advance_to(std::uint64_t position) {
    end_ = std::max(end_, position + 1);
    ahead_.erase(ahead_.begin(), ahead_.lower_bound(end_));
  }

  std::uint64_t reach_, end_ = 0;
  std::deque<std::uint64_t> leaps_;  ///< The latest positions, as far as all of them leapt.
  std::set<std::uint64_t> ahead_;
};

}  // namespace scatterd
