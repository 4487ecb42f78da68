// What `scatter simulate --xpcs` needs beside its frames: the workload, its config, and the true answer.
#pragma once

#include "proto/json.hpp"
#include "tools/scatter/simulation/workloads.hpp"

namespace scatterd {

/// Throws InputError, naming the option that is out of range.
Workload checked_speckle_workload(std::uint64_t side, const Speckle& speckle);

/// Gives the section `xpcs` of a config that correlates the speckle and fits its decay.
nlohmann::ordered_json xpcs_section_for(const Speckle& speckle);

/// Gives lines with the rate that each ring of that config should find. `frame_rate` is 0 if it is not known.
std::string true_rates(const Speckle& speckle, double frame_rate);

}  // namespace scatterd
