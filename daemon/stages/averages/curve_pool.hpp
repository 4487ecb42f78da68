#pragma once

#include "daemon/stages/averages/similarity.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Pools the sums of one integration over frames, as if they were one exposure. Frames with a bad monitor are
/// left out.
///
/// With `average.reject`, so are the frames that differ from a reference. That is the first frame that agrees
/// with a later one, so a spoilt first frame does no harm. The frames before then are held back, up to a few.
class CurvePool {
 public:
  /// The places of `pattern_arrays`.
  enum Array : std::uint8_t { intensity, sigma, signal, variance, normalization, count };
  using Arrays = std::array<std::vector<double>, usual_arrays>;

  struct Judgement {
    std::uint64_t id;
    double probability;  ///< That noise explains its difference from the reference, which itself has 1.
    bool is_left_out;
  };

  /// Both must outlast the pool.
  CurvePool(const Config& config, const PatternAxes& axes);

  void add(const SeriesResults& results, const ReducedFrame& frame);
  /// Judges the frames that are still held back. Call it before `frames`, `pooled` or `values`.
  void finish();
  /// Gives the frames that were judged since the last call.
  std::vector<Judgement> take_judgements() { return std::exchange(judgements_, {}); }

  std::uint64_t frames() const { return frames_; }
  Arrays pooled() const;
  /// Gives the mean of each of the config's `values`, weighted by the frames' monitors.
  std::vector<double> values() const;

 private:
  struct Exposure {
    std::uint64_t id;
    double monitor;
    std::vector<double> values;
    std::array<std::span<const float>, usual_arrays> arrays;
  };
  struct Held {
    Exposure exposure;
    std::vector<float> numbers;  ///< What its arrays refer to.
    ComparedCurve curve;
  };

  ComparedCurve compared(const Exposure& exposure) const;
  double probability(const ComparedCurve& one, const ComparedCurve& other) const;
  void hold(Exposure exposure, ComparedCurve curve);
  void choose_reference(std::size_t index);
  void judge(const Exposure& exposure, double probability);
  void pool(const Exposure& exposure);

  const Config* config_;
  const PatternAxes* axes_;
  std::optional<RejectConfig> reject_;
  std::size_t stride_ = 0;
  std::vector<Held> held_;
  std::optional<ComparedCurve> reference_;
  std::vector<Judgement> judgements_;
  Arrays sums_;
  std::vector<double> value_sums_;
  double monitor_sum_ = 0;
  std::uint64_t frames_ = 0;
};

}  // namespace scatterd
