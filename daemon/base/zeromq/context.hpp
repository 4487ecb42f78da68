// CURVE on ZeroMQ sockets. The daemon is the server, whether it binds or connects.
#pragma once

#include <thread>
#include <zmq.hpp>

#include "daemon/config/keys.hpp"

namespace scatterd {

/// A ZeroMQ context that lets only the allowed keys in. Without such a check CURVE takes any client that
/// knows the server's public key, so the check lasts as long as the context. It must outlive its sockets.
class CurveContext {
 public:
  /// Without keys it is a plain context.
  explicit CurveContext(std::optional<ServerKeys> keys, int io_threads = 1);
  ~CurveContext();

  zmq::context_t& context() { return context_; }

  /// Before `socket` binds or connects.
  void guard(zmq::socket_t& socket) const;

 private:
  std::optional<ServerKeys> keys_;
  zmq::context_t context_;
  std::jthread checker_;
};

/// Before `socket` binds or connects.
void present_keys(zmq::socket_t& socket, const std::optional<ClientKeys>& keys);

}  // namespace scatterd
