#pragma once

#include <filesystem>

#include "proto/json.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Says whether a mask's file has a name that `write_drawn_mask` gives.
bool is_drawn_mask(const std::filesystem::path& file);

/// Writes a mask as a new NPY file in `folder`, and gives its path. The request has the frame's `shape` and
/// the `polygons` that were drawn, each a list of [column, row] in which pixels' centres are whole numbers. A
/// pixel is masked if its centre is inside a polygon, or if the file `former` masks it, unless that is
/// empty. Throws InputError.
std::filesystem::path write_drawn_mask(const Json& request, const Config& config,
                                       const std::filesystem::path& former,
                                       const std::filesystem::path& folder);

}  // namespace scatterd
