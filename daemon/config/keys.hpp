// The secrets that a config's `access` names. Errors are InputErrors, whose text never shows a secret.
#pragma once

#include "daemon/config/certificate.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Returns nothing if the config does not ask for CURVE.
std::optional<ServerKeys> read_server_keys(const AccessConfig& config);

/// Returns an empty string if the config names no token file.
std::string read_token(const AccessConfig& config);

/// Compares in a time that does not depend on how much of `given` is right.
bool is_same_secret(std::string_view secret, std::string_view given);

Certificate new_certificate();
std::string new_token();

}  // namespace scatterd
