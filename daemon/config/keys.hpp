// The secrets that a config's `access` names. Every function throws InputError, which never shows one.
#pragma once

#include <set>

#include "daemon/config/certificate.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

struct ServerKeys {
  Certificate own;
  std::set<std::string> allowed;  ///< Public keys, in Z85.
};

/// Nothing if the config asks for no CURVE.
std::optional<ServerKeys> read_server_keys(const AccessConfig& config);

struct ClientKeys {
  Certificate own;
  std::string server;  ///< Its public key.
};

/// Empty if the config names none.
std::string read_token(const AccessConfig& config);

/// In a time that does not tell how much of `given` is right.
bool is_same_secret(std::string_view secret, std::string_view given);

Certificate new_certificate();
std::string new_token();

}  // namespace scatterd
