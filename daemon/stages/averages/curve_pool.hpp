#pragma once

#include <map>

#include "daemon/stages/averages/similarity.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Pools the sums of one integration over frames, as if they were one exposure. Frames with a bad monitor are
/// left out.
///
/// With `average.reject`, so are the frames that differ from a reference. That is the first frame that agrees
/// with a later one, so a spoilt first frame does no harm. Until it is found, frames are held back and taken
/// in the order of their ids, so that the order in which they come does not matter.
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

  /// Both must outlast the pool. `first_id` is the lowest id that it can get.
  CurvePool(const Config& config, const PatternAxes& axes, std::uint64_t first_id = 0);

  /// Gives how many frames may wait for one with a lower id, before that is taken to be lost.
  static std::size_t most_waiting(const PatternAxes& axes);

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
  Held copy_of(Exposure exposure) const;
  void take_waiting(bool skips_gaps);
  void try_as_reference(Held held);
  void choose_reference(std::size_t index);
  void judge(const Exposure& exposure, double probability);
  void pool(const Exposure& exposure);

  const Config* config_;
  const PatternAxes* axes_;
  std::optional<RejectConfig> reject_;
  std::size_t stride_ = 0;
  std::uint64_t next_id_;
  std::map<std::uint64_t, std::optional<Held>>
      waiting_;             ///< A frame with a bad monitor has only its id here.
  std::vector<Held> held_;  ///< The frames before `next_id_`, no two of which agree.
  std::optional<ComparedCurve> reference_;
  std::vector<Judgement> judgements_;
  Arrays sums_;
  std::vector<double> value_sums_;
  double monitor_sum_ = 0;
  std::uint64_t frames_ = 0;
};

}  // namespace scatterd
