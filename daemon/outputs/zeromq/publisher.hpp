#pragma once

#include <stop_token>

#include "scatterd/profile.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Makes the sink that publishes on `config.publish`. `run` identifies this start of the daemon. Throws
/// InputError if the address cannot be bound.
std::unique_ptr<ResultSink> make_publisher(const Config& config, const std::string& run, Profile& profile);

/// Makes the sink that sends the same messages on `config.push`. It holds the pipeline up while nobody takes
/// them, until `stopping` is requested.
std::unique_ptr<ResultSink> make_pusher(const Config& config, const std::string& run, Profile& profile,
                                        std::stop_token stopping);

}  // namespace scatterd
