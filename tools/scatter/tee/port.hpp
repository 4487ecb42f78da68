#pragma once

#include <zmq.hpp>

#include "scatterd/config.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// A socket with an I/O thread of its own, so that the copy's traffic never queues before the writer's.
struct Port {
  Port(zmq::socket_type type, const Endpoint& endpoint, std::string_view role, bool only_if_connected = false)
      : socket(context, type) {
    constexpr int queued_messages = 8;  // ZeroMQ bounds its queues in messages, so backlogs do the buffering
    socket.set(zmq::sockopt::immediate, only_if_connected);
    socket.set(zmq::sockopt::sndhwm, queued_messages);
    socket.set(zmq::sockopt::rcvhwm, queued_messages);
    socket.set(zmq::sockopt::linger, 0);
    // Not ZeroMQ's heartbeats, which cut a link that is merely held back.
    socket.set(zmq::sockopt::tcp_keepalive, 1);
    socket.set(zmq::sockopt::tcp_keepalive_idle, 30);
    socket.set(zmq::sockopt::tcp_keepalive_intvl, 10);
    socket.set(zmq::sockopt::ipv6, endpoint.address.starts_with("tcp://["));
    try {
      endpoint.bind ? socket.bind(endpoint.address) : socket.connect(endpoint.address);
    } catch (const zmq::error_t& error) {
      throw InputError("cannot {} {} for the {}: {}", endpoint.bind ? "bind" : "connect to", endpoint.address,
                       role, error.what());
    }
  }

  /// An item that is not wanted, or whose socket is closed, never fires.
  zmq::pollitem_t poll_item(bool wanted, short event) {
    return {wanted ? socket.handle() : nullptr, -1, event, 0};
  }

  /// Gives whether what ZeroMQ still held went out within `seconds`.
  bool close_within(double seconds) {
    const auto start = Clock::now();
    socket.set(zmq::sockopt::linger, static_cast<int>(1e3 * seconds) + 2);
    socket.close();
    context.close();
    return seconds_since(start) < seconds;
  }

  zmq::context_t context;
  zmq::socket_t socket;
};

}  // namespace scatterd
