#pragma once

#include "daemon/base/zeromq/context.hpp"

namespace scatterd {

/// One PULL socket, for one thread.
class Receiver {
 public:
  struct Options {
    Endpoint endpoint;
    std::size_t index;  ///< Gives it an I/O thread of the context to itself.
    int messages_queued;
    std::size_t part_bytes;  ///< A peer that sends a larger part is cut off.
    bool guarded;            ///< By the gate's keys, if it has any.
  };

  /// Throws InputError if the address cannot be used.
  Receiver(CurveContext& gate, Options options);
  ~Receiver();

  /// The parts of the next message, valid until the next call; none if no message is there.
  std::span<const Bytes> receive();

  /// Whether a message may have come within `timeout`. It returns early once the descriptor `wake` can be
  /// read, and logs peers that come and go.
  bool wait(std::chrono::milliseconds timeout, int wake = -1);

 private:
  void read_monitor();
  void reconnect_if_given_up();

  Options options_;
  zmq::socket_t socket_, monitor_;
  std::vector<zmq::message_t> messages_;
  std::vector<Bytes> parts_;
  std::optional<std::chrono::steady_clock::time_point> cut_off_;  ///< Since when, with no retry by ZeroMQ.
};

}  // namespace scatterd
