// The network addresses of a config. `place` names the key in the InputError that each function may throw.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Parses "tcp://HOST:PORT" or "ipc://PATH" into the form that ZeroMQ accepts.
Endpoint parse_endpoint(std::string_view text, bool bind, std::string_view place);

/// Parses "HOST:PORT". An IPv6 host is in brackets, and "*" means every interface.
StatsConfig parse_listen_address(std::string_view text, std::string_view place);

}  // namespace scatterd
