#pragma once

#include <string>
#include <vector>

#include "scatterd/profile.hpp"

namespace scatterd {

/// A line for each stage and a last one with the total, in aligned columns.
std::string profile_table(const std::vector<Profile::Summary>& profile);

}  // namespace scatterd
