#pragma once

#include "daemon/base/descriptor.hpp"

namespace scatterd {

/// ZeroMQ owns the descriptors that a monitor reports, and may just have closed one, so its number may be in
/// use again. A duplicate cannot change in that way. This gives one, or none if the descriptor is no
/// connection of the `listener`.
Descriptor duplicate_connection(int descriptor, int listener);

}  // namespace scatterd
