#include "daemon/outputs/zeromq/subscribers.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <string>

namespace scatterd {
namespace {

bool is_behind(int descriptor) {
  pollfd request{descriptor, POLLOUT, 0};
  return poll(&request, 1, 0) == 0;
}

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

Subscribers::Subscribers(Socket& socket)
    : monitor_(socket, ZMQ_EVENT_LISTENING | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED) {}

void Subscribers::update() {
  while (const std::optional<SocketMonitor::Event> event = monitor_.next()) {
    if (event->type == ZMQ_EVENT_LISTENING) listener_ = event->descriptor;
    if (event->type == ZMQ_EVENT_ACCEPTED) backlogs_[event->descriptor] = 0;
    if (event->type == ZMQ_EVENT_DISCONNECTED) backlogs_.erase(event->descriptor);
  }
}

void Subscribers::add_backlog(std::size_t bytes) {
  for (auto& [descriptor, backlog] : backlogs_)
    backlog = is_behind(descriptor) ? backlog + bytes : backlog / 2;
}

bool Subscribers::drop_slowest() {
  update();
  std::map<int, std::size_t> behind;
  std::size_t most = 0;
  for (const auto& [descriptor, backlog] : backlogs_) {
    if (is_behind(descriptor)) most = std::max(most, behind[descriptor] = backlog);
  }
  // Subscribers that stalled together hold the same messages, so dropping one of them would free nothing.
  bool dropped = false;
  for (const auto& [descriptor, backlog] : behind) {
    if (backlog < most - most / 8) continue;
    backlogs_.erase(descriptor);
    dropped |= disconnect(descriptor);
  }
  return dropped;
}

/// ZeroMQ owns the descriptor and may just have closed it, so its number may be in use again. A duplicate
/// cannot change in that way, so this makes one, and checks that it is a connection of the listener.
bool Subscribers::disconnect(int descriptor) const {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return false;
  const std::string local = port_or_path(copy);
  const bool done = !local.empty() && local == port_or_path(listener_) && shutdown(copy, SHUT_RDWR) == 0;
  close(copy);
  return done;
}

}  // namespace scatterd
