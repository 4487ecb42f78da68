#include "daemon/outputs/zeromq/subscribers.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>
#include <string>

namespace scatterd {
namespace {

constexpr const char* monitor_address = "inproc://subscribers";

bool is_behind(int descriptor) {
  pollfd request{descriptor, POLLOUT, 0};
  return poll(&request, 1, 0) == 0;
}

/// What a listening socket and its connections share: the port or the path. Empty for anything else.
std::string service_of(int descriptor) {
  union {
    sockaddr any;
    sockaddr_in inet;  // IPv6 has its port in the same place
    sockaddr_un local;
  } address{};
  socklen_t size = sizeof address;
  if (getsockname(descriptor, &address.any, &size) != 0 || size > sizeof address) return {};
  if (address.any.sa_family != AF_UNIX) return std::to_string(address.inet.sin_port);
  return {address.local.sun_path, size - offsetof(sockaddr_un, sun_path)};
}

}  // namespace

Subscribers::Subscribers(zmq::context_t& context, zmq::socket_t& socket)
    : monitor_(context, zmq::socket_type::pair) {
  constexpr int events = ZMQ_EVENT_LISTENING | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED;
  if (zmq_socket_monitor(socket.handle(), monitor_address, events) != 0) throw zmq::error_t();
  monitor_.set(zmq::sockopt::linger, 0);
  monitor_.set(zmq::sockopt::rcvhwm, 0);  // a full monitor would stall ZeroMQ's thread
  monitor_.connect(monitor_address);
}

void Subscribers::update() {
  zmq::message_t part;
  while (monitor_.recv(part, zmq::recv_flags::dontwait)) {
    if (!part.more()) continue;  // the second part of an event, its address
    std::uint16_t event = 0;
    int descriptor = -1;
    std::memcpy(&event, part.data(), sizeof event);
    std::memcpy(&descriptor, part.data<char>() + sizeof event, sizeof descriptor);
    if (event == ZMQ_EVENT_LISTENING) listener_ = descriptor;
    if (event == ZMQ_EVENT_ACCEPTED) arrears_[descriptor] = 0;
    if (event == ZMQ_EVENT_DISCONNECTED) arrears_.erase(descriptor);
  }
}

void Subscribers::charge(std::size_t bytes) {
  for (auto& [descriptor, arrears] : arrears_)
    arrears = is_behind(descriptor) ? arrears + bytes : arrears / 2;
}

bool Subscribers::drop_slowest() {
  update();
  auto slowest = arrears_.end();
  for (auto peer = arrears_.begin(); peer != arrears_.end(); ++peer) {
    if (is_behind(peer->first) && (slowest == arrears_.end() || peer->second > slowest->second))
      slowest = peer;
  }
  if (slowest == arrears_.end()) return false;
  const int descriptor = slowest->first;
  arrears_.erase(slowest);
  return disconnect(descriptor);
}

/// ZeroMQ owns the descriptor and may have closed it a moment ago, and its number may be in use again. A
/// copy holds still while we make sure that it is a connection of our listener.
bool Subscribers::disconnect(int descriptor) const {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return false;
  const std::string service = service_of(copy);
  const bool done = !service.empty() && service == service_of(listener_) && shutdown(copy, SHUT_RDWR) == 0;
  close(copy);
  return done;
}

}  // namespace scatterd
