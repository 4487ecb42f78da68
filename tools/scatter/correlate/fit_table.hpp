#pragma once

#include "daemon/stages/xpcs/decay_fit.hpp"

namespace scatterd {

/// Gives a line of headings and a line for each region, each after a line break.
std::string fit_table(const std::vector<DecayFit>& fits, const Regions& regions, bool per_second);

}  // namespace scatterd
