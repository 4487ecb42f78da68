#pragma once

#include "daemon/base/opencl/memory.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// A config's operations, photon counting and scalars, compiled for a device. All lanes share them.
struct Operations {
  /// Throws InputError, with the compiler's lines and columns, for a mistake in a user's kernel.
  Operations(const Config& config, const Device& device);

  struct Step {
    cl::Program program;
    std::string kernel;      ///< A user's; empty for expressions, of which adjacent ones are one step.
    bool as_counts = false;  ///< It gives uint32, not float32.
  };
  struct Scalar {
    cl::Program program;
    Statistic statistic;
  };

  std::vector<Step> steps;
  std::vector<Scalar> scalars;
  std::vector<std::string>
      image_roles;  ///< In a Calibration, of the images that the kernels read, in their order.
  Buffer constants;
};

}  // namespace scatterd
