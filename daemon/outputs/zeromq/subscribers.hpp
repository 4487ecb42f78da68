#pragma once

#include <cstddef>
#include <map>
#include <zmq.hpp>

namespace scatterd {

/// The connections of a bound socket. ZeroMQ says nothing of each peer's queue and cannot drop one peer, so
/// this watches their descriptors: a peer is behind while the kernel takes no more bytes for it.
class Subscribers {
 public:
  /// Call before `socket` binds.
  Subscribers(zmq::context_t& context, zmq::socket_t& socket);

  /// Learns of connections made and lost.
  void update();

  /// Lays a message of `bytes` to the account of those that are behind.
  void charge(std::size_t bytes);

  /// Disconnects the one that has been furthest behind, if any is behind now.
  bool drop_slowest();

 private:
  bool disconnect(int descriptor) const;

  zmq::socket_t monitor_;
  int listener_ = -1;
  std::map<int, std::size_t> arrears_;  ///< By descriptor; a ranking, not the size of a queue.
};

}  // namespace scatterd
