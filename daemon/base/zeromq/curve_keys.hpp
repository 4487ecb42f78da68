// Keys for CURVE, ZeroMQ's encryption. Each is 40 characters of Z85. The daemon is always the server, whether
// it binds or connects.
#pragma once

#include <set>
#include <string>

namespace scatterd {

struct Certificate {
  std::string public_key;
  std::string secret_key;  ///< Empty in a certificate that is given to peers.
};

struct ServerKeys {
  Certificate own;
  std::set<std::string> allowed;  ///< The public keys of the clients that may connect.
};

struct ClientKeys {
  Certificate own;
  std::string server;  ///< The server's public key.
};

}  // namespace scatterd
