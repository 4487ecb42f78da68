#pragma once

#include <stop_token>

#include "scatterd/profile.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The sink that publishes on `config.publish`. `run` is new at each start of the daemon. Throws InputError
/// if the address cannot be bound.
std::unique_ptr<ResultSink> make_publisher(const Config& config, const std::string& run, Profile& profile);

/// The same messages on `config.push`. It holds the pipeline up while nobody takes them, until it is
/// `stopping`.
std::unique_ptr<ResultSink> make_pusher(const Config& config, const std::string& run, Profile& profile,
                                        std::stop_token stopping);

}  // namespace scatterd
