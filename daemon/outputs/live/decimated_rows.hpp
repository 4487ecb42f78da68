#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "scatterd/messages.hpp"

namespace scatterd {

/// Keeps rows of numbers for a series of any length, in bounded memory. Each row stands for `step` adjacent
/// ids and holds the numbers of one of those frames. The step doubles whenever the rows run out. A row with
/// no frame is NaN.
class DecimatedRows {
 public:
  DecimatedRows(std::size_t columns, std::size_t most_rows) : columns_(columns), most_rows_(most_rows) {}

  /// Gives the row to fill for this frame, or an empty span if another frame has filled it.
  std::span<double> claim(std::uint64_t id) {
    while (id / step_ >= most_rows_) halve();
    const std::size_t row = id / step_;
    if (row >= rows()) resize(row + 1);
    if (filled_[row]) return {};
    filled_[row] = true;
    return {&numbers_[row * columns_], columns_};
  }

  std::size_t rows() const { return filled_.size(); }
  std::size_t columns() const { return columns_; }
  std::uint64_t step() const { return step_; }
  const std::vector<double>& numbers() const { return numbers_; }

 private:
  void resize(std::size_t rows) {
    filled_.resize(rows);
    numbers_.resize(rows * columns_, no_value);
  }

  void halve() {
    for (std::size_t row = 0; 2 * row < rows(); ++row) {
      const std::size_t from = 2 * row + (filled_[2 * row] || 2 * row + 1 == rows() ? 0 : 1);
      filled_[row] = filled_[from];
      if (from != row) std::copy_n(&numbers_[from * columns_], columns_, &numbers_[row * columns_]);
    }
    resize((rows() + 1) / 2);
    step_ *= 2;
  }

  std::size_t columns_, most_rows_;
  std::uint64_t step_ = 1;
  std::vector<bool> filled_;
  std::vector<double> numbers_;
};

}  // namespace scatterd
