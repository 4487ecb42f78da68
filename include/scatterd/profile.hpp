#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "time.hpp"

namespace scatterd {

/// Records where the time goes: the durations of each copy, kernel and host stage. Any thread may use it.
class Profile {
 public:
  struct Summary {
    std::string stage;
    std::uint64_t count = 0;
    double min = 0, median = 0, max = 0, mean = 0, deviation = 0;  ///< In milliseconds.
  };

  /// The median is that of this many latest durations; the other figures cover all of them.
  static constexpr std::size_t median_window = 1024;

  void record(std::string_view stage, double milliseconds);
  void record_since(std::string_view stage, Clock::time_point start) {
    record(stage, 1e3 * seconds_since(start));
  }

  std::vector<Summary> summary() const;  ///< In the order of first use.
  void clear();

 private:
  struct Stage {
    Summary summary;
    double squares = 0;  ///< Of the differences from the mean.
    std::vector<double> latest;
  };

  mutable std::mutex mutex_;
  std::vector<Stage> stages_;
};

}  // namespace scatterd
