#pragma once

#include <functional>
#include <map>

#include "daemon/base/log.hpp"

namespace scatterd {

/// Gathers frames into groups of `size` adjacent ids, or into a single group if `size` is 0. A group is
/// passed to `give` when it is complete, when a frame comes that is `most_open` groups further on, or at
/// `finish`.
template <class State>
class FrameGroups {
 public:
  struct Group {
    std::uint64_t index = 0, frames = 0;
    State state;
  };

  FrameGroups(std::uint64_t size, std::uint64_t most_open, std::function<void(Group&)> give)
      : size_(size), most_open_(most_open), give_(std::move(give)) {}

  std::uint64_t index_of(std::uint64_t id) const { return size_ == 0 ? 0 : id / size_; }

  /// Calls `put(group)` to add `frames` frames to the group `index`. If that group is `most_open` or more
  /// behind the highest, the frames are left out with a warning.
  template <class Put>
  void add(std::uint64_t index, std::uint64_t frames, Put put) {
    if (index + most_open_ <= highest_) {
      log_warning("{} frames from id {} on came too late for their sum or average, and are not in it", frames,
                  index * size_);
      return;
    }
    highest_ = std::max(highest_, index);
    while (!open_.empty() && open_.begin()->first + most_open_ <= highest_) give(open_.begin());
    const auto place = open_.try_emplace(index, Group{index}).first;
    put(place->second);
    if ((place->second.frames += frames) == size_) give(place);
  }

  void finish() {
    while (!open_.empty()) give(open_.begin());
  }

 private:
  void give(typename std::map<std::uint64_t, Group>::iterator place) { give_(open_.extract(place).mapped()); }

  std::uint64_t size_, most_open_;
  std::function<void(Group&)> give_;
  std::map<std::uint64_t, Group> open_;
  std::uint64_t highest_ = 0;
};

}  // namespace scatterd
