// The sink of release 0.1, for the programs that were written against it. New programs use sink.hpp.
#pragma once

#include "sink.hpp"

namespace scatterd {

using Description = ReductionInfo;
using OnDevice = FramesOnDevice;
using Product = DerivedResult;

/// The patterns of one integration for a batch: float32 [row][array][bin].
struct PatternBlock {
  const float* data = nullptr;
  std::size_t bins = 0;
  std::size_t arrays = usual_arrays;

  std::span<const float> array(std::size_t row, std::size_t index) const {
    return {data + (row * arrays + index) * bins, bins};
  }
};

struct FrameResult {
  Frame frame;  ///< Its `values` are those of Config::value_names, or empty if it has none.
  FrameState state = FrameState::done;
  std::size_t row = 0;  ///< In each PatternBlock.
  std::span<const std::uint32_t> event_pixels;
  std::span<const std::uint32_t> event_counts;  ///< The bits of float32 values if the frame is float32.
  bool events_left_out = false;                 ///< The frame is past `events.max_fill`.
  bool bad_monitor = false;
};

/// SeriesResults, with the patterns and events as members instead of columns.
struct Delivery {
  std::shared_ptr<const Series> series;
  std::vector<FrameResult> frames;
  std::shared_ptr<const Description> description;
  std::vector<PatternBlock> patterns;  ///< One for each integration.
  std::shared_ptr<const void> memory;
  std::shared_ptr<const OnDevice> on_device;
};

/// A ResultSink that gets each SeriesResults as a Delivery.
class Sink : public ResultSink {
 public:
  virtual void deliver(const Delivery& delivery) = 0;
  virtual void product(const std::shared_ptr<const Series>& /*series*/, const Product& /*product*/) {}

 private:
  void reduced(const SeriesResults& results) final;
  void derived(const std::shared_ptr<const Series>& series, const DerivedResult& result) final {
    product(series, result);
  }
};

}  // namespace scatterd
