#pragma once

#include "scatterd/sink.hpp"

namespace scatterd {

/// Gives the axes of the integration that the config's tomography names.
const PatternAxes& reconstructed_axes(const Config& config, const ReductionInfo& description);

/// The curves that are reconstructed, among some results: less their background, if the integration has one.
struct CurveColumns {
  explicit CurveColumns(const SeriesResults& results);

  ColumnView intensity, sigma, count, sum_signal, sum_variance;
  bool has_errors;
};

/// The curve at each cell of a scan.
class Sinogram {
 public:
  Sinogram(std::size_t lines, std::size_t points, std::size_t bins);

  /// A curve with no number, as after a bad monitor, counts as a lost frame. Single bins with no number take
  /// that of their neighbour, since a hole would leave a streak across the slice.
  void put(std::size_t cell, const CurveColumns& curves, std::size_t row);
  /// Gives the room for a cell's curve, and notes that it has one with this mean.
  std::span<float> claim(std::size_t cell, double mean);
  void remove(std::size_t cell) { means_[cell] = no_value; }

  /// Gives a copy that later changes do not reach. The two share each line until it changes.
  Sinogram snapshot();

  std::size_t bins() const { return bins_; }
  /// Only a cell that has a mean has a curve.
  const float* curve(std::size_t cell) const { return &lines_[cell / points_][cell % points_ * bins_]; }
  /// Gives the mean over the bins for each cell, or NaN.
  const std::vector<double>& means() const { return means_; }
  /// Says whether any frame had pixels in this bin.
  bool has_bin(std::size_t bin) const { return has_bin_[bin] != 0; }

  /// What the frames are like in each bin, as means in which a ray counts by how much of the sample it
  /// crosses. They are 0 if the curves have no errors.
  struct Noise {
    double variance = 0, sum_signal = 0, sum_variance = 0;
  };
  Noise noise(std::size_t bin) const;

 private:
  void add_noise(const CurveColumns& curves, std::size_t row, double weight);

  std::size_t points_, bins_;
  std::vector<std::shared_ptr<float[]>> lines_;
  std::vector<bool> is_shared_;
  std::vector<double> means_;
  std::vector<std::uint8_t> has_bin_;
  std::vector<Noise> noise_sums_;
  double noise_weight_ = 0;
};

}  // namespace scatterd
