#pragma once

#include <memory>
#include <set>

#include "daemon/base/zeromq/socket.hpp"
#include "proto/encoder.hpp"

namespace scatterd {

/// A PUSH socket that knows whether it has a receiver. Its queue is unbounded, and is dropped when it closes.
/// One thread uses it.
class PushSocket {
 public:
  /// Throws InputError naming the address.
  explicit PushSocket(const Endpoint& endpoint, const std::optional<ClientKeys>& keys = {});

  const std::string& address() const { return address_; }

  /// Queues a message without copying its large parts, which `owner` keeps alive: it is held until the
  /// message has left for the kernel. Returns false, having queued nothing, if there is no receiver.
  bool send(const Parts& parts, const std::shared_ptr<const void>& owner);

  /// Takes note of receivers that have connected or left, and returns how many have left.
  std::size_t refresh();

  bool has_receiver() const { return receivers_ > 0; }

  /// Returns whether the kernel has passed on all that it was given. Before that, closing an ipc://
  /// connection makes a receiver that lags drop the rest.
  bool is_flushed() const;

  /// Makes closing wait a moment for what ZeroMQ has taken but not yet written.
  void close_gently();

 private:
  std::string address_;
  Socket socket_;
  SocketMonitor monitor_;
  std::set<int> connections_;  ///< The descriptors of the open connections.
  std::size_t receivers_ = 0;  ///< The connections that have passed ZeroMQ's handshake.
};

std::size_t bytes_in(const Parts& parts);

}  // namespace scatterd
