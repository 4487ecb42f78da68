#pragma once

#include "daemon/stages/analysis.hpp"

namespace scatterd {

/// Some curves of one integration on the host that are no frames, such as averages, with room for their
/// analysis.
class CurveTable {
 public:
  /// All numbers start at 0.
  CurveTable(const Config& config, const PatternAxes& axes, const Analysis& analysis, std::size_t rows);
  CurveTable(const CurveTable&) = delete;
  CurveTable& operator=(const CurveTable&) = delete;

  /// Gives a curve's array by its published name, such as "intensity" or "count", to fill it.
  std::span<float> array(std::string_view name, std::size_t row) const;
  /// The integration's arrays come first, then the analysis' own groups, and last the values.
  const std::vector<GroupResults>& groups() const { return groups_; }

  /// The config's `values` of each curve, which a background may need. Those that are absent count as NaN.
  std::vector<std::vector<double>> given_values;

 private:
  friend class Analyser;

  std::size_t rows_;
  std::vector<ColumnGroup> declared_;
  std::vector<std::vector<double>> memory_;
  std::vector<GroupResults> groups_;
};

/// Runs an Analysis on curves that are on the host, for one series and on one thread. The results have the
/// same bits as in a batch worker. Its functions throw DeviceError.
class Analyser {
 public:
  explicit Analyser(std::function<Workspace&(const Device&)> workspace) : workspace_(std::move(workspace)) {}

  /// Fills in the analysis' columns of the done frames, where they lie. If that fails, they are NaN.
  void analyse(const SeriesResults& results) const;
  void analyse(const Analysis& analysis, const CurveTable& table) const;

  SeriesBackgrounds backgrounds;

 private:
  struct Rows {
    std::size_t first, count;
    std::function<double(std::size_t row, std::size_t index)> value_of;
  };
  void run(const Analysis& analysis, std::string_view integration, const std::vector<GroupResults>& groups,
           const Rows& rows) const;

  std::function<Workspace&(const Device&)> workspace_;
};

}  // namespace scatterd
