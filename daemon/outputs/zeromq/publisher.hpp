#pragma once

#include <stop_token>

#include "scatterd/profile.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

class Transport;

/// Opens the socket of `config.publish`, for any number of publishers. Throws InputError if the address
/// cannot be bound.
std::shared_ptr<Transport> open_publishing(const Config& config);

/// Does the same for `config.push`. That socket holds its publishers up while nobody takes their messages,
/// until `stopping` is requested.
std::shared_ptr<Transport> open_pushing(const Config& config, std::stop_token stopping);

/// Makes the sink that sends results through `transport` or, without one, through a socket of its own on
/// `config.publish`. `run` identifies this start of the daemon.
std::unique_ptr<ResultSink> make_publisher(const Config& config, const std::string& run, Profile& profile,
                                           std::shared_ptr<Transport> transport = nullptr);

}  // namespace scatterd
