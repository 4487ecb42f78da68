#pragma once

#include <algorithm>
#include <mutex>

#include "daemon/formats/stack.hpp"

namespace scatterd {

/// Keeps the most recently used stacks open, to stay within the limit on open files. Any thread may use it.
class OpenStacks {
 public:
  explicit OpenStacks(std::size_t capacity) : capacity_(capacity) {}

  /// Calls `open` unless the stack with this key is open.
  template <class Open>
  std::shared_ptr<const Stack> get(std::size_t key, Open open) {
    const std::lock_guard lock(mutex_);
    if (const auto found = std::ranges::find(entries_, key, &KeyedStack::first); found != entries_.end()) {
      std::rotate(found, found + 1, entries_.end());
    } else {
      entries_.emplace_back(key, open());
      if (entries_.size() > capacity_) entries_.erase(entries_.begin());
    }
    return entries_.back().second;
  }

  bool has(std::size_t key) {
    const std::lock_guard lock(mutex_);
    return std::ranges::find(entries_, key, &KeyedStack::first) != entries_.end();
  }

 private:
  using KeyedStack = std::pair<std::size_t, std::shared_ptr<const Stack>>;
  std::size_t capacity_;
  std::mutex mutex_;
  std::vector<KeyedStack> entries_;  ///< The most recently used is last.
};

}  // namespace scatterd
