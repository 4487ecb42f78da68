#pragma once

#include <fmt/core.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Frames can share a series if they are alike, whatever their encodings.
inline bool are_alike(const FrameFormat& one, const FrameFormat& other) {
  return one.shape == other.shape && one.dtype == other.dtype;
}

/// Says why a frame does not go with the `usual` ones of its series.
inline std::string why_odd(const FrameFormat& odd, const FrameFormat& usual) {
  return fmt::format("it is {} of {}, but the series' frames are {} of {}", to_string(odd.shape),
                     name_of(odd.dtype), to_string(usual.shape), name_of(usual.dtype));
}

/// Finds out whether the first frame of a series has the shape and type of the others. The first two frames
/// that agree decide it. Any thread may use it.
class FormatVote {
 public:
  enum class Outcome : std::uint8_t {
    none,
    dissents,  ///< The frame differs from the first, and the next one will tell which is odd.
    outvotes,  ///< The frame agrees with the one that dissented, so the first one is odd.
  };

  Outcome count(FrameFormat format) {
    if (is_decided_) return Outcome::none;
    format.encoding = Encoding::raw;
    const std::lock_guard lock(mutex_);
    if (is_decided_) return Outcome::none;
    is_decided_ = format == first_ || format == rival_;
    if (!first_) first_ = format;
    if (format == first_) return Outcome::none;
    rival_ = format;
    return is_decided_ ? Outcome::outvotes : Outcome::dissents;
  }

 private:
  std::atomic<bool> is_decided_ = false;
  std::mutex mutex_;
  std::optional<FrameFormat> first_, rival_;
};

}  // namespace scatterd
