#include "tools/scatter/replay/link.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>

#include "daemon/base/zeromq/context.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// Smaller parts are copied, which is cheaper than tracking them.
constexpr std::size_t copied_bytes = 1024;

constexpr const char* monitor_address = "inproc://monitor";

Bytes view_of(const Part& part) {
  const auto* text = std::get_if<std::string>(&part);
  return text != nullptr ? bytes_of(*text) : std::get<Bytes>(part);
}

zmq::message_t borrowed(Bytes bytes, const std::shared_ptr<const void>& keeper) {
  using Keeper = std::shared_ptr<const void>;
  const auto release = [](void*, void* held) { delete static_cast<Keeper*>(held); };
  return {const_cast<std::uint8_t*>(bytes.data()), bytes.size(), release, new Keeper(keeper)};
}

/// Calls that never wait can still be interrupted by a signal.
template <class Call>
auto uninterrupted(Call call) {
  while (true) {
    try {
      return call();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
    }
  }
}

}  // namespace

struct Link::Sockets {
  /// An event for a monitor that is already closed would block the I/O thread for good.
  ~Sockets() { zmq_socket_monitor(push.handle(), nullptr, 0); }

  zmq::context_t context;
  zmq::socket_t push{context, zmq::socket_type::push};
  zmq::socket_t monitor{context, zmq::socket_type::pair};
};

Link::Link(const Endpoint& endpoint, const std::optional<ClientKeys>& keys)
    : address_(endpoint.address), sockets_(std::make_unique<Sockets>()) {
  zmq::socket_t& push = sockets_->push;
  present_keys(push, keys);
  push.set(zmq::sockopt::sndhwm, 0);
  push.set(zmq::sockopt::linger, 0);
  if (address_.find('[') != std::string::npos) push.set(zmq::sockopt::ipv6, true);
  zmq_socket_monitor(
      push.handle(), monitor_address,
      ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED);
  sockets_->monitor.set(zmq::sockopt::rcvhwm, 0);
  sockets_->monitor.connect(monitor_address);
  try {
    endpoint.bind ? push.bind(address_) : push.connect(address_);
  } catch (const zmq::error_t& error) {
    throw InputError("cannot {} {}: {}; an address is like tcp://127.0.0.1:9999",
                     endpoint.bind ? "bind" : "connect to", address_, error.what());
  }
}

Link::~Link() = default;

bool Link::send(const Parts& parts, const std::shared_ptr<const void>& keeper) {
  for (const Part& part : parts) {
    const Bytes bytes = view_of(part);
    const bool last = &part == &parts.back();
    zmq::message_t message = last || bytes.size() > copied_bytes ? borrowed(bytes, keeper)
                                                                 : zmq::message_t(bytes.data(), bytes.size());
    const auto flags = zmq::send_flags::dontwait | (last ? zmq::send_flags::none : zmq::send_flags::sndmore);
    // If the receiver goes in the middle of a message, ZeroMQ drops the rest of it, and must be given that.
    if (!uninterrupted([&] { return sockets_->push.send(message, flags); }) && &part == &parts.front())
      return false;
  }
  return true;
}

std::size_t Link::refresh() {
  std::size_t gone = 0;
  zmq::message_t news;
  while (uninterrupted([&] { return sockets_->monitor.recv(news, zmq::recv_flags::dontwait); })) {
    if (!news.more()) continue;  // an event's second part is the address
    std::uint16_t event = 0;
    int descriptor = 0;
    std::memcpy(&event, news.data(), sizeof event);
    std::memcpy(&descriptor, news.data<char>() + sizeof event, sizeof descriptor);
    if (event == ZMQ_EVENT_DISCONNECTED) {
      connections_.erase(descriptor);
      if (receivers_ > connections_.size()) ++gone;
      receivers_ = std::min(receivers_, connections_.size());
    } else if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      ++receivers_;
    } else {
      connections_.insert(descriptor);
    }
  }
  return gone;
}

bool Link::is_flushed() const {
  return std::ranges::none_of(connections_, [](int descriptor) {
    int bytes = 0;
    return ioctl(descriptor, SIOCOUTQ, &bytes) == 0 && bytes > 0;
  });
}

void Link::close_gently() {
  constexpr int linger_ms = 2000;
  sockets_->push.set(zmq::sockopt::linger, linger_ms);
}

std::size_t bytes_in(const Parts& parts) {
  std::size_t bytes = 0;
  for (const Part& part : parts) bytes += view_of(part).size();
  return bytes;
}

}  // namespace scatterd
