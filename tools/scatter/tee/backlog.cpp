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

// ZeroMQ takes a message whole or not at all, and decides at its first part.
bool try_send(zmq::socket_t& socket, Multipart& message) {
  for (zmq::message_t& part : message) {
    const auto more = &part == &message.back() ? zmq::send_flags::none : zmq::send_flags::sndmore;
    // Sending empties a part; a copy, which shares its bytes, leaves it for another try.
    zmq::message_t shared;
    shared.copy(part);
    if (!socket.send(shared, more | zmq::send_flags::dontwait)) return false;
  }
  return true;
}

void Backlog::push(Multipart message, bool boundary) {
  const std::size_t bytes = memory_of(message);
  (boundary ? boundaries_ : frames_).push_back({std::move(message), pushed_++, bytes});
  bytes_ += bytes;
}

bool Backlog::boundary_is_next() const {
  return !boundaries_.empty() && (frames_.empty() || boundaries_.front().order < frames_.front().order);
}

std::uint64_t Backlog::send_to(zmq::socket_t& socket) {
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

void Backlog::pop(std::deque<Entry>& queue) {
  bytes_ -= queue.front().bytes;
  queue.pop_front();
}

}  // namespace scatterd
