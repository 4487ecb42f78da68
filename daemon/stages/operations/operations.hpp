#pragma once

#include "daemon/base/opencl/memory.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// A config's operations, photon counting and scalars, compiled for a device. All batch workers share them.
struct Operations {
  /// Throws InputError, with the compiler's lines and columns, for a mistake in a user's kernel.
  Operations(const Config& config, const Device& device);

  struct Step {
    cl::Program program;
    /// The name of a user's kernel. Empty for expressions; consecutive ones are fused into one step.
    std::string kernel;
    bool as_counts = false;  ///< The output is uint32, not float32.
  };
  struct Scalar {
    cl::Program program;
    Statistic statistic;
  };

  std::vector<Step> steps;
  std::vector<Scalar> scalars;
  /// The keys in Calibration::images of the images that the kernels read, in the kernels' order.
  std::vector<std::string> image_roles;
  Buffer constants;
};

}  // namespace scatterd
