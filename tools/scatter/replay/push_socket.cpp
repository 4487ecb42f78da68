#include "tools/scatter/replay/push_socket.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace scatterd {
namespace {

/// Smaller parts are copied, which is cheaper than tracking them.
constexpr std::size_t copied_bytes = 1024;

Bytes view_of(const Part& part) {
  const auto* text = std::get_if<std::string>(&part);
  return text != nullptr ? bytes_of(*text) : std::get<Bytes>(part);
}

zmq::message_t borrowed(Bytes bytes, const std::shared_ptr<const void>& owner) {
  using Owner = std::shared_ptr<const void>;
  const auto release = [](void*, void* held) { delete static_cast<Owner*>(held); };
  return {const_cast<std::uint8_t*>(bytes.data()), bytes.size(), release, new Owner(owner)};
}

}  // namespace

PushSocket::PushSocket(const Endpoint& endpoint, const std::optional<ClientKeys>& keys)
    : address_(endpoint.address),
      socket_(zmq::socket_type::push, {.queue_messages = 0, .client_keys = keys}),
      monitor_(socket_, ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |
                            ZMQ_EVENT_DISCONNECTED) {
  socket_.open(endpoint, "sending");
}

bool PushSocket::send(const Parts& parts, const std::shared_ptr<const void>& owner) {
  Multipart message;
  message.reserve(parts.size());
  for (const Part& part : parts) {
    const Bytes bytes = view_of(part);
    const bool copied = &part != &parts.back() && bytes.size() <= copied_bytes;
    message.push_back(copied ? zmq::message_t(bytes.data(), bytes.size()) : borrowed(bytes, owner));
  }
  return socket_.send(message, zmq::send_flags::dontwait);
}

std::size_t PushSocket::refresh() {
  std::size_t gone = 0;
  while (const std::optional<SocketMonitor::Event> event = monitor_.next()) {
    if (event->type == ZMQ_EVENT_DISCONNECTED) {
      connections_.erase(event->descriptor);
      if (receivers_ > connections_.size()) ++gone;
      receivers_ = std::min(receivers_, connections_.size());
    } else if (event->type == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      ++receivers_;
    } else {
      connections_.insert(event->descriptor);
    }
  }
  return gone;
}

bool PushSocket::is_flushed() const {
  return std::ranges::none_of(connections_, [](int descriptor) {
    int bytes = 0;
    return ioctl(descriptor, SIOCOUTQ, &bytes) == 0 && bytes > 0;
  });
}

void PushSocket::close_gently() {
  constexpr int linger_ms = 2000;
  socket_.raw().set(zmq::sockopt::linger, linger_ms);
}

std::size_t bytes_in(const Parts& parts) {
  std::size_t bytes = 0;
  for (const Part& part : parts) bytes += view_of(part).size();
  return bytes;
}

}  // namespace scatterd
