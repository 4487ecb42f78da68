// The results of frames, and the interface of whatever takes them.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "columns.hpp"
#include "patterns.hpp"
#include "series.hpp"

namespace scatterd {

struct Analysis;
struct FramesOnDevice;

/// The labelled regions of XPCS.
struct Regions {
  std::vector<std::uint32_t> labels;  ///< Each pixel's region, from 1. It is 0 outside them and under a mask.
  std::uint32_t count = 0;
  std::vector<double> radial;  ///< The centre of each region, if they are rings.
  std::string units;           ///< The units of `radial`, as NeXus spells them.
  /// Each pixel's static bin within its region, from 0. It is empty if the regions are not cut.
  std::vector<std::uint32_t> static_labels;
};

/// How frames were reduced. Within a series, a reload can change all but the shape, the axes, the regions and
/// the columns.
struct ReductionInfo {
  Shape shape;
  std::vector<PatternAxes> patterns;  ///< One for each integration of the config.
  std::optional<double> wavelength;   ///< In metres.
  std::string poni_text;
  std::map<std::string, std::string> checksums;  ///< Of each correction image in use, by its role.
  std::vector<std::uint32_t> masked_pixels;
  Regions regions;
  std::uint32_t revision = 0;  ///< The revision that the geometry and corrections come from.
  std::string config;          ///< The text of that revision's config.
  /// In metres, along the columns (x) and then along the rows (y).
  std::array<double, 2> beam_centre{no_value, no_value};
  /// The columns that frames get. Their types can depend on the dtype in which the frames were sent.
  std::map<Dtype, std::vector<ColumnGroup>> columns;
  /// The stages that need only curves, for the engine's own use. It is null if there are none.
  std::shared_ptr<const Analysis> analysis;
};

/// What became of one frame.
struct ReducedFrame {
  /// It has its `data` only with `write.frames`, or for a sink that `wants_frame`.
  Frame frame;
  FrameState state = FrameState::done;
  /// The row of its cells in each ColumnView. Only a done frame has cells.
  std::size_t row = 0;
  /// Its monitor is zero, or missing where one is due, so its intensities are NaN.
  bool bad_monitor = false;
};

/// The results for some frames of one series, in the order of their arrival. A row is done at most once, and
/// then stays so; a corrupt or shed one may be done later. All done frames of a series have one dtype.
struct SeriesResults {
  std::shared_ptr<const Series> series;
  std::vector<ReducedFrame> frames;
  std::shared_ptr<const ReductionInfo> description;  ///< Null if none of the frames is done.
  std::vector<GroupResults> groups;                  ///< Empty if none of the frames is done.
  /// Keeps the cells valid. The pipeline waits to get this memory back, so a sink must not hold it for long.
  std::shared_ptr<const void> memory;
  /// The decoded frames, for the stages that accumulate them. Sinks get null.
  std::shared_ptr<const FramesOnDevice> on_device;

  /// Gives null if there is no such group.
  const GroupResults* find(std::string_view group) const;
  /// Throws std::out_of_range if there is no such column.
  ColumnView column(std::string_view group, std::string_view name) const;
  /// Gives "time", "monitor", or one of Config::value_names or Series::further_values, for each of `frames`,
  /// with NaN where it is absent.
  std::vector<double> values(std::string_view name) const;
};

/// A result that is made of several frames, or not for every frame: an average, an image, g2.
struct DerivedResult {
  struct Array {
    PublishedArray form;
    Bytes bytes;
  };

  std::optional<Topic> topic;  ///< Unset if it is not published.
  std::string integration, unit;
  std::vector<std::uint64_t> ids;
  /// Its group below /entry, or empty if it is not written. Each array goes to the dataset that the group has
  /// for its name, if there is one.
  std::string group;
  std::uint64_t row = 0;  ///< The first row that it fills in those datasets.
  /// It may reach a sink before any frame does, so it brings the series' description and one done frame.
  std::shared_ptr<const ReductionInfo> description;
  std::shared_ptr<const Frame> example;
  std::vector<Array> arrays;
  std::vector<std::shared_ptr<const void>> memory;  ///< Keeps the arrays' bytes valid.

  /// Adds an array, which is a list if it is given no `shape`.
  template <class T>
  void add(std::string name, std::vector<T> values, std::vector<std::uint64_t> shape = {}) {
    if (shape.empty()) shape = {values.size()};
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    const std::string dtype = (std::is_integral_v<T> ? "uint" : "float") + std::to_string(8 * sizeof(T));
    arrays.push_back({{std::move(name), dtype, std::move(shape)}, bytes_of(std::span(*kept))});
    memory.push_back(kept);
  }
};

/// Takes results out of the engine, on a thread of its own. Each series is first `opened` and last `closed`,
/// and the calls for several series may interleave. If a call throws, the error is logged and becomes the
/// engine's `trouble`, and the further calls are made all the same.
class ResultSink {
 public:
  virtual ~ResultSink() = default;

  virtual void opened(const std::shared_ptr<const Series>& series) = 0;
  /// A sink copies whatever it wants to keep of the results.
  virtual void reduced(const SeriesResults& results) = 0;
  virtual void derived(const std::shared_ptr<const Series>& /*series*/, const DerivedResult& /*result*/) {}
  virtual void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) = 0;
  /// The engine joins late values to their frames itself, so only its own first sink gets this call.
  virtual void values(const ValuesMessage& /*late*/) {}
  /// Is called every 100 ms, or every 300 ms while no results come.
  virtual void tick() {}

  /// Names the sink's queue in the stats.
  virtual const char* name() const { return "sink"; }
  /// Is asked for each batch, on another thread. After a true answer, one frame comes with its encoded data.
  virtual bool wants_frame() { return false; }
  /// Says which arrays of a cake it reads. Those that nothing needs stay on the device, and are no columns.
  virtual PatternArrays cake_arrays() const { return all_pattern_arrays; }
};

}  // namespace scatterd
