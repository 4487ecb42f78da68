#pragma once

#include "scatterd/sink.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// Takes from `late` the values that are NaN, or past the end, in `values`.
void fill_absent(std::vector<double>& values, const std::vector<double>& late);

/// A delivery in memory of its own, which can wait without holding the pipeline up.
class PendingResults {
 public:
  PendingResults(const SeriesResults& results, const Config& config);

  const SeriesResults& results() const { return results_; }
  std::size_t bytes() const { return bytes_; }
  double age_s() const { return seconds_since(since_); }

  /// Gives the frame at `index` the values that it lacks, and normalizes it if that is its monitor.
  void join(std::size_t index, const Frame& late);

  /// Flags the frames that still have no monitor.
  void give_up_on_monitors();

 private:
  struct Memory {
    std::vector<std::vector<float>> patterns;
    std::vector<std::vector<std::uint32_t>> lists;
    std::vector<std::vector<std::uint8_t>> frames;
  };

  void apply_monitor(ReducedFrame& result);

  const Config& config_;
  SeriesResults results_;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
  std::size_t bytes_ = 0;
  Clock::time_point since_ = Clock::now();
};

}  // namespace scatterd
