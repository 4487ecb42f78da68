#include "tools/scatter/tee/dealer.hpp"

#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

/// Of the starts and ends that wait for one consumer.
constexpr std::size_t most_boundary_bytes = 256 * mebibyte;

}  // namespace

Dealer::Dealer(const std::vector<Endpoint>& endpoints, std::string_view role) {
  for (const Endpoint& endpoint : endpoints) {
    hands_.emplace_back(endpoint, role, endpoints.size() > 1);
    addresses_ += (addresses_.empty() ? "" : " and ") + endpoint.address;
  }
}

void Dealer::push(Multipart& message, bool boundary) {
  if (!hands_.empty()) stream_.push(copy_of(message), boundary);
}

/// A message leaves the stream once one consumer has taken it.
bool Dealer::deal_next() {
  for (std::size_t tried = 0; tried < hands_.size(); ++tried) {
    Hand& taker = hands_[turn_++ % hands_.size()];
    if (taker.boundaries.size() > 0 || !try_send(taker.port.socket, stream_.next())) continue;
    for (Hand& other : hands_) {
      if (&other == &taker || !stream_.boundary_is_next()) continue;
      other.boundaries.push(copy_of(stream_.next()), true);
      other.boundaries.send_to(other.port.socket);
      if (other.boundaries.trim_to(most_boundary_bytes) > 0)
        log_warning("a daemon has been away for so long that it misses the start or end of a series");
    }
    stream_.pop_next();
    return true;
  }
  return false;
}

std::uint64_t Dealer::send() {
  for (Hand& hand : hands_) hand.boundaries.send_to(hand.port.socket);
  std::uint64_t sent = 0;
  while (stream_.size() > 0 && deal_next()) ++sent;
  return sent;
}

void Dealer::add_poll_items(std::vector<zmq::pollitem_t>& items) {
  for (Hand& hand : hands_)
    items.push_back(hand.port.poll_item(stream_.size() + hand.boundaries.size() > 0, ZMQ_POLLOUT));
}

std::size_t Dealer::size() const {
  std::size_t waiting = stream_.size();
  for (const Hand& hand : hands_) waiting += hand.boundaries.size();
  return waiting;
}

bool Dealer::close_within(double seconds) {
  bool all = true;
  for (Hand& hand : hands_) all &= hand.port.close_within(seconds);
  return all;
}

void Dealer::close() {
  for (Hand& hand : hands_) hand.port.socket.close();
}

}  // namespace scatterd
