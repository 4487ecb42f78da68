#pragma once

namespace scatterd {

/// The release of scatterd that these headers belong to. The build and the packages take it from here.
inline constexpr const char* library_version = "0.1.0";

}  // namespace scatterd
