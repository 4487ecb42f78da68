#pragma once

#include <cstdint>
#include <deque>
#include <vector>
#include <zmq.hpp>

namespace scatterd {

using Multipart = std::vector<zmq::message_t>;

/// It shares the bytes.
Multipart copy_of(Multipart& message);

/// False, with the message left as it is, if `socket` would block.
bool try_send(zmq::socket_t& socket, Multipart& message);

/// The messages that wait for one consumer, in their order of arrival.
class Backlog {
 public:
  /// A `boundary` starts or ends a series.
  void push(Multipart message, bool boundary);

  /// Sends messages until `socket` would block, and gives their number.
  std::uint64_t send_to(zmq::socket_t& socket);

  /// The oldest message, while there is one.
  bool boundary_is_next() const;
  Multipart& next() { return (boundary_is_next() ? boundaries_ : frames_).front().message; }
  void pop_next() { pop(boundary_is_next() ? boundaries_ : frames_); }

  /// Drops the oldest frames until no more than `budget` bytes wait, and gives the number of messages
  /// dropped. Boundaries are what lets the consumer count its losses, so they go only if they alone pass
  /// the budget, and the latest start and end stay even then.
  std::uint64_t trim_to(std::size_t budget);

  std::size_t bytes() const { return bytes_; }
  std::size_t size() const { return frames_.size() + boundaries_.size(); }

 private:
  struct Entry {
    Multipart message;
    std::uint64_t order;
    std::size_t bytes;
  };

  void pop(std::deque<Entry>& queue);

  std::deque<Entry> frames_, boundaries_;
  std::uint64_t pushed_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace scatterd
