#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// Takes from `late` the values that `values` lacks: those that are NaN there, or past its end.
void fill_absent(std::vector<double>& values, const std::vector<double>& late);

/// A copy of some results, which can wait for late values without holding the pipeline's memory.
class PendingResults {
 public:
  explicit PendingResults(SeriesResults results);

  const SeriesResults& results() const { return results_; }
  std::size_t bytes() const { return bytes_; }

  /// Gives the frame at `index` the values that it lacks. If its monitor is among them, its columns are
  /// scaled.
  void join(std::size_t index, const Frame& late);
  /// Flags the frames that still have no monitor, and makes their intensities NaN.
  void give_up_on_monitors();

  /// When it began to wait, by the joiner's clock. That is unknown until the clock has next been read.
  std::optional<double> since;

 private:
  template <class T>
  T* keep(std::span<const T> original);

  SeriesResults results_;
  std::shared_ptr<std::vector<std::vector<std::uint8_t>>> memory_;
  std::size_t bytes_ = 0;
};

}  // namespace scatterd
