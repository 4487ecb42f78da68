#pragma once

#include "scatterd/columns.hpp"

namespace scatterd {

/// Declares the group "events" for frames that have this dtype after the operations.
ColumnGroup event_columns(Dtype dtype);

}  // namespace scatterd
