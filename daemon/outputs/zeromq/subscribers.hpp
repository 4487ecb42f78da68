#pragma once

#include <map>

#include "daemon/base/zeromq/socket.hpp"

namespace scatterd {

/// The connections of a bound socket. ZeroMQ says nothing of each peer's queue and cannot drop one peer, so
/// this watches their descriptors: a peer is behind while the kernel takes no more bytes for it.
class Subscribers {
 public:
  /// It must be made before `socket` binds.
  explicit Subscribers(Socket& socket);

  /// Takes note of connections made and lost.
  void update();

  /// Adds `bytes` to the backlog of each subscriber that is behind, and halves that of the others.
  void add_backlog(std::size_t bytes);

  /// Disconnects those of the subscribers that are behind now whose backlog is about the largest. Returns
  /// whether it did.
  bool drop_slowest();

 private:
  bool disconnect(int descriptor) const;

  SocketMonitor monitor_;
  int listener_ = -1;
  /// The key is a subscriber's descriptor. A backlog only ranks the subscribers, and is not a queue's true
  /// size.
  std::map<int, std::size_t> backlogs_;
};

}  // namespace scatterd
