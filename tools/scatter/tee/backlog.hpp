#pragma once

#include <deque>

#include "daemon/base/zeromq/socket.hpp"

namespace scatterd {

/// Returns a message that shares the bytes of this one.
Multipart copy_of(Multipart& message);

/// Sends a copy of `message`. Returns false if `socket` would block.
bool try_send(Socket& socket, Multipart& message);

/// The messages that wait for one consumer, in their order of arrival.
class Backlog {
 public:
  /// A `boundary` starts or ends a series.
  void push(Multipart message, bool boundary);

  /// Sends messages until `socket` would block, and returns their number.
  std::uint64_t send_to(Socket& socket);

  // These three act on the oldest message, which must exist.
  bool boundary_is_next() const;
  Multipart& next() { return (boundary_is_next() ? boundaries_ : frames_).front().message; }
  void pop_next() { pop(boundary_is_next() ? boundaries_ : frames_); }

  /// Drops the oldest frames until no more than `budget` bytes wait, and returns the number of messages
  /// dropped. The consumer needs the boundaries to count its losses, so they go only if they alone exceed
  /// the budget, and the latest start and end stay even then.
  std::uint64_t trim_to(std::size_t budget);

  std::size_t bytes() const { return bytes_; }
  std::size_t size() const { return frames_.size() + boundaries_.size(); }

 private:
  struct QueuedMessage {
    Multipart message;
    std::uint64_t order;
    std::size_t bytes;
  };

  void pop(std::deque<QueuedMessage>& queue);

  std::deque<QueuedMessage> frames_, boundaries_;
  std::uint64_t pushed_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace scatterd
