#pragma once

#include <memory>
#include <set>

#include "daemon/config/keys.hpp"
#include "proto/encoder.hpp"

namespace scatterd {

/// A PUSH socket with an I/O thread of its own, which knows whether it has a receiver. Its queue has no
/// bound of its own, and is dropped when it closes. One thread uses it.
class Link {
 public:
  /// Throws InputError naming the address.
  explicit Link(const Endpoint& endpoint, const std::optional<ClientKeys>& keys = {});
  ~Link();

  const std::string& address() const { return address_; }

  /// Queues a message without copying its large parts, which `keeper` keeps alive: it is held until the
  /// message has left for the kernel. False, with nothing queued, if there is no receiver to queue it for.
  bool send(const Parts& parts, const std::shared_ptr<const void>& keeper);

  /// Takes the news of receivers that came and went, and gives how many went.
  std::size_t refresh();

  bool has_receiver() const { return receivers_ > 0; }

  /// Whether the kernel has passed on all that it was given. Before that, closing an ipc:// connection
  /// makes a receiver that lags drop the rest.
  bool is_flushed() const;

  /// Makes closing wait a moment for what ZeroMQ has taken but not yet written.
  void close_gently();

 private:
  struct Sockets;

  std::string address_;
  std::unique_ptr<Sockets> sockets_;
  std::set<int> connections_;  ///< Their descriptors.
  std::size_t receivers_ = 0;  ///< The connections that have passed ZeroMQ's handshake.
};

std::size_t bytes_in(const Parts& parts);

}  // namespace scatterd
