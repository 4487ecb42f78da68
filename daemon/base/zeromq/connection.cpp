#include "daemon/base/zeromq/connection.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <string>

namespace scatterd {
namespace {

/// Returns the local port or path, which a listener shares with its connections; empty if it is no socket.
std::string port_or_path(int descriptor) {
  union {
    sockaddr any;
    sockaddr_in inet;  // IPv6 has its port in the same place.
    sockaddr_un local;
  } address{};
  socklen_t size = sizeof address;
  if (getsockname(descriptor, &address.any, &size) != 0 || size > sizeof address) return {};
  if (address.any.sa_family != AF_UNIX) return std::to_string(address.inet.sin_port);
  return {address.local.sun_path, size - offsetof(sockaddr_un, sun_path)};
}

}  // namespace

Descriptor duplicate_connection(int descriptor, int listener) {
  Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  const std::string local = port_or_path(copy);
  return !local.empty() && local == port_or_path(listener) ? std::move(copy) : Descriptor();
}

}  // namespace scatterd
