#pragma once

#include "daemon/config/keys.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {

/// `--key` and `--server-key`, for the subcommands that talk to a daemon with CURVE.
struct KeyArguments {
  std::string own, server;

  std::vector<Argument> after(std::vector<Argument> others) {
    others.push_back({"--key", &own, "For CURVE: your .key_secret file"});
    others.push_back({"--server-key", &server, "For CURVE: the daemon's .key file"});
    return others;
  }

  std::optional<ClientKeys> read() const {
    if (own.empty() && server.empty()) return std::nullopt;
    if (own.empty() || server.empty()) throw InputError("CURVE needs both --key and --server-key");
    return ClientKeys{read_secret_certificate(own), read_certificate(server).public_key};
  }
};

}  // namespace scatterd
