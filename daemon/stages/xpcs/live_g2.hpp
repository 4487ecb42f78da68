#pragma once

#include "daemon/stages/accumulator.hpp"
#include "daemon/stages/images/image_sum.hpp"
#include "daemon/stages/xpcs/multi_tau.hpp"

namespace scatterd {

/// Makes the stages that give g2, the sums of the regions and the summed image. It must outlive them.
class LiveG2 {
 public:
  explicit LiveG2(ImageSummer& summer) : summer_(summer) {}

  /// Null, with an error in the log, if too many series are being correlated already.
  std::unique_ptr<Accumulator> make(const Config& config, const Series& series,
                                    const std::shared_ptr<const Plan>& plan, Accumulator::Emit emit);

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
