#pragma once

#include <cstddef>
#include <functional>

namespace scatterd {

/// The number of cores that this process may run on.
std::size_t usable_cores();

/// Calls `job` for each index below `count`, on up to `threads` threads (0: one for each core), handing
/// the indices out in order. After an exception no further job starts, and the first one is rethrown.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job, std::size_t threads = 0);

}  // namespace scatterd
