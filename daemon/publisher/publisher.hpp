#pragma once

#include "daemon/base/profile.hpp"
#include "daemon/results/results.hpp"

namespace scatterd {

/// The sink that publishes on `config.publish`. `run` is new at each start of the daemon. Throws InputError
/// if the address cannot be bound.
std::unique_ptr<Sink> make_publisher(const Config& config, const std::string& run, Profile& profile);

}  // namespace scatterd
