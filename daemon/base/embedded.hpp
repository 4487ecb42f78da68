#pragma once

#include <string_view>

namespace scatterd {

/// A file that the build compiled in, by its path in the source tree, such as "kernels/events/events.cl".
std::string_view embedded(std::string_view name);

}  // namespace scatterd
