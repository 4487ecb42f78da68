// What the device made of frames, on its way to the sinks.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "patterns.hpp"
#include "series.hpp"

namespace scatterd {

struct FramesOnDevice;
struct DerivedResult;

/// The labelled regions of XPCS.
struct Regions {
  std::vector<std::uint32_t> labels;  ///< For each pixel, from 1; 0 outside, or under a mask.
  std::uint32_t count = 0;
  std::vector<double> radial;  ///< The centre of each, if they are rings,
  std::string units;           ///< as NeXus spells them.
};

/// How frames were reduced. Within a series, a reload can change all but the shape, the axes and the regions.
struct ReductionInfo {
  Shape shape;
  std::vector<PatternAxes> patterns;  ///< One for each integration of the config.
  std::optional<double> wavelength;   ///< In metres.
  std::string poni_text;
  std::map<std::string, std::string> checksums;  ///< Of each correction image in use, by its role.
  std::vector<std::uint32_t> masked_pixels;
  Regions regions;
  std::uint32_t revision = 0;  ///< Of the config that the geometry and corrections come from,
  std::string config;          ///< and its text.
  std::array<double, 2> beam_centre{no_value,
                                    no_value};  ///< In metres along the columns and the rows: x and y.
};

struct ReducedFrame {
  Frame frame;  ///< Its `data` is there only with `write.frames`, or for a sink that `wants_frame`; `values`
                ///< is empty if none came.
  FrameState state = FrameState::done;

  // For done frames only:
  std::size_t row = 0;  ///< In each PatternBlock.
  std::span<const std::uint32_t> event_pixels;
  std::span<const std::uint32_t> event_counts;  ///< The bits of float32 values if the frame is float32.
  bool events_left_out = false;                 ///< The frame is past `events.max_fill`.
  bool bad_monitor = false;  ///< It is zero, or missing where one is due; the intensities are NaN.
};

/// New states for some rows of one series, in the order of arrival. A row is done at most once, and then
/// stays so; a corrupt or shed one may be done later. All done frames of a series have one dtype.
struct SeriesResults {
  std::shared_ptr<const Series> series;
  std::vector<ReducedFrame> frames;
  std::shared_ptr<const ReductionInfo> description;  ///< Null if none of the frames is done.
  std::vector<PatternBlock> patterns;
  std::shared_ptr<const void> memory;  ///< Keeps the spans valid; the pipeline waits to get it back.
  std::shared_ptr<const FramesOnDevice>
      on_device;  ///< Likewise for the frames themselves, if a stage needs them.
};

/// Takes what the ledger lets through, on a thread of its own. For each series that is `opened`, any number
/// of `deliver` and, once a frame is done, of `product`, then `closed`; series interleave. No call throws.
class ResultSink {
 public:
  virtual ~ResultSink() = default;
  virtual void opened(const std::shared_ptr<const Series>& series) = 0;
  virtual void deliver(const SeriesResults& results) = 0;  ///< Copies what it needs to keep.
  virtual void values(const ValuesMessage& /*late*/) {}
  virtual void derived(const std::shared_ptr<const Series>& /*series*/, const DerivedResult& /*derived*/) {}
  virtual void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) = 0;
  virtual void tick() {}  ///< Comes about every 100 ms, busy or not.

  virtual const char* name() const { return "sink"; }  ///< Of its queue, in the stats.

  /// Asked for each batch, on another thread. If so, one frame of the batch comes with its encoded data.
  virtual bool wants_frame() { return false; }
};

}  // namespace scatterd
