#pragma once

#include "daemon/correlate/multi_tau.hpp"
#include "daemon/derive/image_sum.hpp"
#include "daemon/derive/stage.hpp"

namespace scatterd {

/// Makes the stages that give g2, the sums of the regions and the summed image. It must outlive them.
class LiveG2 {
 public:
  explicit LiveG2(ImageSummer& summer) : summer_(summer) {}

  /// Null, with an error in the log, if too many series are being correlated already.
  std::unique_ptr<Stage> make(const Config& config, const Series& series,
                              const std::shared_ptr<const Plan>& plan, Stage::Emit emit);

 private:
  class Run;

  /// It is kept for the next series, since its memory takes long to get.
  struct Correlator {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<MultiTau> multi_tau;
  };

  ImageSummer& summer_;
  std::array<Correlator, 2> correlators_;
};

}  // namespace scatterd
