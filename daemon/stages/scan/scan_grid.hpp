// Which frame lies at each point of a scan. It needs no device, and one thread at a time may use an object.
#pragma once

#include <compare>

#include "daemon/stages/scan/scan_axis.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

/// What decides the place of a series' frames in a scan, and whether it begins a new scan.
struct ScanSeries {
  /// `meta` is the JSON text of the start message, of which the keys `grid` and `grid_line` are read.
  ScanSeries(std::string name, std::optional<std::uint64_t> frames, const std::string& meta,
             bool continuation = false);
  explicit ScanSeries(const Series& series)
      : ScanSeries(series.name, series.announcement.frames, series.announcement.meta, series.continuation) {}

  std::string name;
  std::optional<std::uint64_t> frames;  ///< As announced.
  bool continuation;
  std::string scan;                   ///< The scan's name as JSON text, or empty.
  std::optional<std::uint64_t> line;  ///< Its first line, if the slow axis has no value.
};

/// A frame's id, and the values that the config's axes name. An axis with no value does not read its own.
struct ScanFrame {
  std::uint64_t id = 0;
  double fast = no_value, slow = no_value;
};

/// The points of one scan. A *cell* is the index line * points() + point, with both in the config's order.
class ScanGrid {
 public:
  /// The config must have a scan.
  explicit ScanGrid(const Config& config);

  std::uint32_t points() const { return fast_.size(); }
  std::uint32_t lines() const { return slow_.size(); }

  /// Says whether a series that starts with this frame belongs to this scan. If not, it needs a new grid.
  bool continues_with(const ScanSeries& series, const ScanFrame& first) const;
  /// Says whether the scan has come to its last line, with most of the others done.
  bool has_reached_end() const;
  /// Gives the number of the latest series of this name, or 0.
  std::uint32_t number_named(const std::string& name) const;
  /// Gives the series' number in the scan, from 1. Call it once for each series, in their order.
  std::uint32_t add_series(const ScanSeries& series);

  struct Spot {
    std::uint32_t line, point;
    double fast_offset = 0, slow_offset = 0;  ///< The measured positions less those of the point.
  };
  /// Gives the point that a frame belongs to, or nothing if it is off the grid.
  std::optional<Spot> locate(std::uint32_t series, const ScanFrame& frame) const;

  struct Placed {
    bool is_on_grid = false;
    std::optional<std::size_t> cell;   ///< Unset too if a nearer or later frame keeps the point.
    std::vector<std::size_t> emptied;  ///< What was left of the former pass, once a line is done again.
  };
  Placed put(std::uint32_t series, const ScanFrame& frame);

  /// The frame at a point. A later frame compares greater.
  struct Source {
    std::uint32_t series = 0;  ///< It is 0 if the point has no frame.
    std::uint64_t id = 0;

    auto operator<=>(const Source&) const = default;
  };
  Source source(std::size_t cell) const { return cells_[cell].source; }
  const std::string& series_name(std::uint32_t series) const { return series_.at(series - 1).name; }
  std::uint32_t series_count() const { return static_cast<std::uint32_t>(series_.size()); }
  std::uint32_t frames_on(std::uint32_t line) const { return lines_[line].frames; }
  /// Gives the positions of the rotation axis, each moved to the mean that its frames have measured.
  std::vector<double> angles() const;

  /// Says whether the scan is whole with this series, as far as it will be: the series is a scan of its own,
  /// or no line is left, or it had the last line, or it did a line again after that.
  bool ends_with(std::uint32_t series) const;

  struct Counts {
    std::uint64_t lines_done = 0;    ///< Lines that have a frame.
    std::uint64_t lines_redone = 0;  ///< How often a line was replaced.
    std::uint64_t off_grid = 0;      ///< Frames with no position, or one outside the grid.
    std::uint64_t surplus = 0;       ///< Frames that lost their point to a nearer or later one.
  };
  const Counts& counts() const { return counts_; }

  static constexpr std::size_t bytes_per_cell = 32;

 private:
  struct Cell {
    Source source;
    std::uint64_t latest_id = 0;  ///< Of all frames of that series that fell here.
    float fast_offset = 0, slow_offset = 0;
  };
  static_assert(sizeof(Cell) == bytes_per_cell);
  struct Line {
    std::uint32_t frames = 0;
    /// The frames of a further pass that have replaced others, and the first of them.
    std::uint32_t replaced = 0, first_point = 0;
    Source first;
  };
  struct Member {
    std::string name;
    std::uint64_t first_line = 0;
    std::uint64_t lines = 0;  ///< As many as it announced; 0 if that is not known.
    bool is_whole_scan = false, had_last_line = false, has_replaced = false;
  };

  Member member_for(const ScanSeries& series) const;
  std::optional<Spot> locate(const Member& member, const ScanFrame& frame) const;
  void note_replacement(const Spot& spot, Source source, Placed& placed);

  ScanConfig config_;
  bool rotation_is_fast_;
  ScanAxis fast_, slow_;
  std::vector<Cell> cells_;
  std::vector<Line> lines_;
  std::vector<Member> series_;
  std::map<std::string, std::uint32_t> numbers_;  ///< The latest series of each name.
  std::string name_;
  std::uint64_t next_line_ = 0;
  Counts counts_;
};

}  // namespace scatterd
