#pragma once

#include <functional>
#include <map>

#include "daemon/base/log.hpp"
#include "daemon/stages/stream_front.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

/// Gathers frames into groups of `size` adjacent ids, or into a single group if `size` is 0. A group is
/// passed to `give` when it is complete, when the stream has come `most_open` groups further on, or at
/// `finish`.
template <class State>
class FrameGroups {
 public:
  struct Group {
    std::uint64_t index = 0, frames = 0;
    State state;
  };

  FrameGroups(const Series& series, std::uint64_t size, std::uint64_t most_open,
              std::function<void(Group&)> give)
      : series_(series), size_(size), most_open_(most_open), give_(std::move(give)), front_(most_open - 2) {}

  std::uint64_t index_of(std::uint64_t id) const { return size_ == 0 ? 0 : id / size_; }

  /// Calls `put(group)` to add `frames` frames to the group `index`. If that group is `most_open` or more
  /// behind the stream, the frames are left out with a warning.
  template <class Put>
  void add(std::uint64_t index, std::uint64_t frames, Put put) {
    bool is_taken = !is_behind(index);
    for (std::uint64_t frame = 0; frame < frames && !is_behind(index); ++frame) is_taken = front_.note(index);
    if (!is_taken) {
      log_warning(
          "{} frames from id {} on came too late or too early for their sum or average, and are not in it",
          frames, index * size_);
      series_.shortfalls.left_out += frames;
      return;
    }
    while (!open_.empty() && is_behind(open_.begin()->first)) give(open_.begin());
    const auto place = open_.try_emplace(index, Group{index}).first;
    put(place->second);
    if ((place->second.frames += frames) == size_) give(place);
  }

  void finish() {
    while (!open_.empty()) give(open_.begin());
  }

 private:
  bool is_behind(std::uint64_t index) const { return index + most_open_ < front_.end(); }
  void give(typename std::map<std::uint64_t, Group>::iterator place) { give_(open_.extract(place).mapped()); }

  const Series& series_;
  std::uint64_t size_, most_open_;
  std::function<void(Group&)> give_;
  std::map<std::uint64_t, Group> open_;
  StreamFront front_;
};

}  // namespace scatterd
