#pragma once

#include "tools/scatter/simulation/sample.hpp"

namespace scatterd {

/// Gives a CBF file with the rings of a sample's calibrant, as the sample's detector sees them.
std::vector<std::uint8_t> calibrant_cbf(const Sample& sample, std::uint64_t seed);

}  // namespace scatterd
