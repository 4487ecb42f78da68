#pragma once

#include "scatterd/frame.hpp"

namespace scatterd {

/// Whether the message with this first part starts or ends a series, in any of the protocols. False for
/// whatever cannot be read.
bool is_series_boundary(Bytes first_part);

}  // namespace scatterd
