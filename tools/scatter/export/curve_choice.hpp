// Which curves an export has: those of single frames, of pooled frames, or the stored averages.
#pragma once

#include "tools/scatter/export/curve_formats.hpp"
#include "tools/scatter/export/text_export.hpp"

namespace scatterd {

/// A pattern that is to be exported, before it is read.
struct ChosenCurve {
  std::uint64_t line = 0;
  /// This is the frame's id, the row of a stored average, or the number of a group of pooled frames.
  std::uint64_t row = 0;
  /// These are the line and id of each frame to pool. There are none for a pattern that is stored.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> pooled;
};

/// Says what is made of the chosen rows.
struct Pooling {
  CurveRows rows = CurveRows::frames;
  bool pools = false;
  std::uint64_t group_size = 0;  ///< Frames are pooled in groups of so many ids; with 0, all of a line.
  /// The stored average of the series is given because there are no frames to pool.
  bool stands_in = false;

  bool gives_frames() const { return rows == CurveRows::frames && !pools; }
};

struct CurveChoice {
  std::vector<ChosenCurve> curves;
  std::uint64_t rows_with_curve = 0, rows_without = 0;

  /// Adds a row, if it has a pattern. Rows must come in rising order.
  void add(StoredCurves& stored, const Pooling& pooling, std::uint64_t line, std::uint64_t row);
};

/// Gives the curve's part of a file's name.
std::string label_for(const StoredCurves& stored, const Pooling& pooling, const ChosenCurve& chosen);

/// Reads or pools the pattern, and describes it.
LabelledCurve read_chosen(StoredCurves& stored, const Pooling& pooling, const ChosenCurve& chosen);

}  // namespace scatterd
