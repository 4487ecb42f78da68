// What the encoders of Stream V1 and V2 keep of each series.
#pragma once

#include <charconv>
#include <cmath>

#include "proto/dectris/recent.hpp"
#include "scatterd/messages.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// Numbers series and stamps frames as a detector does.
class SeriesCounter {
 public:
  struct Stamp {
    std::uint64_t number = 0;  ///< The series' name if that is a number, else a count from 1.
    double epoch = no_value;   ///< Whole Unix seconds, not after the frame's time.
    std::uint64_t start_ns = 0, exposure_ns = 0;
  };

  std::uint64_t open(const StartMessage& start) {
    const double exposure = start.detector ? start.detector->frame_time.value_or(0) : 0;
    return series_.with(start.series, [&](Stamp& stamp) {
      stamp = {.number = next_number(start.series), .exposure_ns = nanoseconds(exposure)};
      return stamp.number;
    });
  }

  /// A frame that has no time gets the current time.
  Stamp stamp(const std::string& series, double time = no_value) {
    if (!std::isfinite(time)) time = unix_time();
    return series_.with(series, [&](Stamp& stamp) {
      if (stamp.number == 0) stamp.number = next_number(series);
      if (std::isnan(stamp.epoch) || time < stamp.epoch) stamp.epoch = std::floor(time);
      stamp.start_ns = nanoseconds(time - stamp.epoch);
      return stamp;
    });
  }

 private:
  static std::uint64_t nanoseconds(double seconds) { return std::llround(seconds * 1e9); }

  std::uint64_t next_number(const std::string& series) {
    std::uint64_t number = 0;
    const char* const end = series.data() + series.size();
    const auto [stop, error] = std::from_chars(series.data(), end, number);
    return error == std::errc{} && stop == end ? number : ++count_;
  }

  RecentSeries<Stamp> series_;
  std::uint64_t count_ = 0;
};

}  // namespace scatterd
