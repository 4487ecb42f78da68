#pragma once

#include <stop_token>

#include "daemon/base/profile.hpp"
#include "daemon/results/results.hpp"

namespace scatterd {

/// The sink that publishes on `config.publish`. `run` is new at each start of the daemon. Throws InputError
/// if the address cannot be bound.
std::unique_ptr<Sink> make_publisher(const Config& config, const std::string& run, Profile& profile);

/// The same messages on `config.push`. It holds the pipeline up while nobody takes them, until it is
/// `stopping`.
std::unique_ptr<Sink> make_pusher(const Config& config, const std::string& run, Profile& profile,
                                  std::stop_token stopping);

}  // namespace scatterd
