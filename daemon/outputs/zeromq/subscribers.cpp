#include "daemon/outputs/zeromq/subscribers.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "daemon/base/zeromq/connection.hpp"

namespace scatterd {
namespace {

bool is_behind(int descriptor) {
  pollfd request{descriptor, POLLOUT, 0};
  return poll(&request, 1, 0) == 0;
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

bool Subscribers::disconnect(int descriptor) const {
  const Descriptor copy = duplicate_connection(descriptor, listener_);
  return copy >= 0 && shutdown(copy, SHUT_RDWR) == 0;
}

}  // namespace scatterd
