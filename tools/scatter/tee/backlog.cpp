#include "tools/scatter/tee/backlog.hpp"

namespace scatterd {
namespace {

/// A small part keeps alive the whole buffer, of this size, into which ZeroMQ read it.
constexpr std::size_t receive_buffer_bytes = 8192;
constexpr std::size_t boundaries_always_kept = 2;

std::size_t memory_of(const Multipart& message) {
  std::size_t bytes = receive_buffer_bytes;
  for (const zmq::message_t& part : message) bytes += sizeof part + part.size();
  return bytes;
}

}  // namespace

Multipart copy_of(Multipart& message) {
  Multipart copy(message.size());
  for (std::size_t i = 0; i < message.size(); ++i) copy[i].copy(message[i]);
  return copy;
}

bool try_send(Socket& socket, Multipart& message) {
  Multipart copy = copy_of(message);
  return socket.send(copy, zmq::send_flags::dontwait);
}

void Backlog::push(Multipart message, bool boundary) {
  const std::size_t bytes = memory_of(message);
  (boundary ? boundaries_ : frames_).push_back({std::move(message), pushed_++, bytes});
  bytes_ += bytes;
}

bool Backlog::boundary_is_next() const {
  return !boundaries_.empty() && (frames_.empty() || boundaries_.front().order < frames_.front().order);
}

std::uint64_t Backlog::send_to(Socket& socket) {
  std::uint64_t sent = 0;
  for (; size() > 0 && try_send(socket, next()); ++sent) pop_next();
  return sent;
}

std::uint64_t Backlog::trim_to(std::size_t budget) {
  const std::size_t before = size();
  while (bytes_ > budget && !frames_.empty()) pop(frames_);
  while (bytes_ > budget && boundaries_.size() > boundaries_always_kept) pop(boundaries_);
  return before - size();
}

void Backlog::pop(std::deque<QueuedMessage>& queue) {
  bytes_ -= queue.front().bytes;
  queue.pop_front();
}

}  // namespace scatterd
