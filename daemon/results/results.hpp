// What the device made of frames, on its way to the sinks.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "daemon/config/config.hpp"
#include "daemon/results/series.hpp"

namespace scatterd {

/// The arrays of a pattern, in the order in which they lie in memory, under their published names.
inline constexpr std::array<std::string_view, 6> pattern_arrays{
    "intensity", "sigma", "sum_signal", "sum_variance", "sum_normalization", "count"};

struct PatternAxes {
  IntegrationConfig config;
  std::vector<double> radial;
  std::vector<double> azimuthal;  ///< Empty for a curve.

  std::size_t bins() const { return radial.size() * std::max<std::size_t>(1, azimuthal.size()); }
};

/// How frames were reduced. All the done frames of a series have the same one.
struct Description {
  Shape shape;
  std::vector<PatternAxes> patterns;  ///< One for each integration of the config.
  std::optional<double> wavelength;   ///< In metres.
  std::string poni_text;
  std::map<std::string, std::string> checksums;  ///< Of each correction image in use, by its role.
};

/// The patterns of one integration for a batch: float32 [row][array][bin].
struct PatternBlock {
  const float* data = nullptr;
  std::size_t bins = 0;

  std::span<const float> array(std::size_t row, std::size_t index) const {
    return {data + (row * pattern_arrays.size() + index) * bins, bins};
  }
};

struct FrameResult {
  Frame frame;  ///< Its `data` is there only with `write.frames`; `values` is empty if none came.
  FrameState state = FrameState::done;

  // For done frames only:
  std::size_t row = 0;  ///< In each PatternBlock.
  std::span<const std::uint32_t> event_pixels;
  std::span<const std::uint32_t> event_counts;  ///< The bits of float32 values if the frame is float32.
  bool events_left_out = false;                 ///< The frame is past `events.max_fill`.
};

/// New states for some rows of one series, in the order of arrival. A row is done at most once, and then
/// stays so; a corrupt or shed one may be done later. All done frames of a series have one dtype.
struct Delivery {
  std::shared_ptr<const Series> series;
  std::vector<FrameResult> frames;
  std::shared_ptr<const Description> description;  ///< Null if none of the frames is done.
  std::vector<PatternBlock> patterns;
  std::shared_ptr<const void> memory;  ///< Keeps the spans valid; the pipeline waits to get it back.
};

/// Takes what the ledger lets through, on a thread of its own. For each series that is `opened`, any number
/// of `deliver`, then `closed`; series interleave. No call throws.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void opened(const std::shared_ptr<const Series>& series) = 0;
  virtual void deliver(const Delivery& delivery) = 0;  ///< Copies what it needs to keep.
  virtual void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) = 0;
  virtual void tick() {}  ///< Comes about every 100 ms, busy or not.
};

}  // namespace scatterd
