#include "tools/scatter/tee/distributor.hpp"

#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

/// The most memory that the starts and ends waiting for one consumer may take.
constexpr std::size_t max_boundary_bytes = 256 * mebibyte;

}  // namespace

Distributor::Distributor(const std::vector<Endpoint>& endpoints, std::string_view role) {
  for (const Endpoint& endpoint : endpoints) {
    const SocketOptions options{.queue_messages = tee_queue_messages, .immediate = endpoints.size() > 1};
    consumers_.emplace_back(options).socket.open(endpoint, role);
    addresses_ += (addresses_.empty() ? "" : " and ") + endpoint.address;
  }
}

void Distributor::push(Multipart& message, bool boundary) {
  if (!consumers_.empty()) backlog_.push(copy_of(message), boundary);
}

/// Offers the oldest message to each consumer in turn, and returns whether one took it.
bool Distributor::send_next() {
  for (std::size_t tried = 0; tried < consumers_.size(); ++tried) {
    Consumer& chosen = consumers_[next_consumer_++ % consumers_.size()];
    if (chosen.boundaries.size() > 0 || !try_send(chosen.socket, backlog_.next())) continue;
    for (Consumer& other : consumers_) {
      if (&other == &chosen || !backlog_.boundary_is_next()) continue;
      other.boundaries.push(copy_of(backlog_.next()), true);
      other.boundaries.send_to(other.socket);
      if (other.boundaries.trim_to(max_boundary_bytes) > 0)
        log_warning("a daemon has been away for so long that it misses the start or end of a series");
    }
    backlog_.pop_next();
    return true;
  }
  return false;
}

std::uint64_t Distributor::send() {
  for (Consumer& consumer : consumers_) consumer.boundaries.send_to(consumer.socket);
  std::uint64_t sent = 0;
  while (backlog_.size() > 0 && send_next()) ++sent;
  return sent;
}

void Distributor::add_poll_items(std::vector<zmq::pollitem_t>& items) {
  for (Consumer& consumer : consumers_)
    items.push_back(
        consumer.socket.poll_item(backlog_.size() + consumer.boundaries.size() > 0 ? ZMQ_POLLOUT : 0));
}

std::size_t Distributor::size() const {
  std::size_t waiting = backlog_.size();
  for (const Consumer& consumer : consumers_) waiting += consumer.boundaries.size();
  return waiting;
}

bool Distributor::close_within(double seconds) {
  bool all = true;
  for (Consumer& consumer : consumers_) all &= consumer.socket.close_within(seconds);
  return all;
}

void Distributor::close() {
  for (Consumer& consumer : consumers_) consumer.socket.raw().close();
}

}  // namespace scatterd
