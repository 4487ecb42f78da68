#pragma once

#include "scatterd/errors.hpp"

namespace scatterd {

/// What the config asks for is not there now, but may be later: a device, an address or a folder.
class PassingFault : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace scatterd
