#include "daemon/inputs/receiver.hpp"

#include <array>
#include <cstring>

#include "daemon/base/log.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

constexpr double retry_expected_s = 0.3;

/// Takes all parts of a message, if one is there.
void receive_all(zmq::socket_t& socket, std::vector<zmq::message_t>& parts) {
  parts.clear();
  do {
    zmq::message_t part;
    if (zmq_msg_recv(part.handle(), socket.handle(), ZMQ_DONTWAIT) >= 0) {
      parts.push_back(std::move(part));
    } else if (parts.empty()) {
      return;
    }
  } while (parts.back().more());
}

}  // namespace

// ZeroMQ's heartbeats abort the process on a link that is pushed back; TCP's keep-alive finds dead peers
// instead.
Receiver::Receiver(CurveContext& gate, Options options)
    : options_(std::move(options)),
      socket_(gate.context(), zmq::socket_type::pull),
      monitor_(gate.context(), zmq::socket_type::pair) {
  if (options_.guarded) gate.guard(socket_);
  socket_.set(zmq::sockopt::linger, 0);
  socket_.set(zmq::sockopt::affinity, std::uint64_t{1} << options_.index % 64);
  socket_.set(zmq::sockopt::rcvhwm, options_.messages_queued);
  socket_.set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(options_.part_bytes));
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::tcp_keepalive_idle, 20);
  socket_.set(zmq::sockopt::tcp_keepalive_intvl, 5);
  const Endpoint& endpoint = options_.endpoint;
  socket_.set(zmq::sockopt::ipv6, endpoint.address.find('[') != std::string::npos);

  const std::string events = fmt::format("inproc://input-{}", options_.index);
  zmq_socket_monitor(socket_.handle(), events.c_str(),
                     ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED);
  monitor_.set(zmq::sockopt::rcvhwm, 0);  // a full monitor would stall the I/O thread
  monitor_.connect(events);
  try {
    endpoint.bind ? socket_.bind(endpoint.address) : socket_.connect(endpoint.address);
  } catch (const zmq::error_t& error) {
    throw InputError("cannot {} the input {}: {}", endpoint.bind ? "bind" : "connect", endpoint.address,
                     error.what());
  }
}

Receiver::~Receiver() {
  zmq_socket_monitor(socket_.handle(), nullptr, 0);
}

std::span<const Bytes> Receiver::receive() {
  receive_all(socket_, messages_);
  parts_.clear();
  for (const zmq::message_t& message : messages_)
    parts_.emplace_back(message.data<std::uint8_t>(), message.size());
  return parts_;
}

bool Receiver::wait(std::chrono::milliseconds timeout, int wake) {
  std::array<zmq_pollitem_t, 3> items{{{socket_.handle(), 0, ZMQ_POLLIN, 0},
                                       {monitor_.handle(), 0, ZMQ_POLLIN, 0},
                                       {nullptr, wake, ZMQ_POLLIN, 0}}};
  const int ready = zmq_poll(items.data(), items.size(), timeout.count());
  if (items[1].revents != 0) read_monitor();
  if (ready == 0) reconnect_if_given_up();
  return ready != 0;
}

void Receiver::read_monitor() {
  std::vector<zmq::message_t> report;
  for (receive_all(monitor_, report); !report.empty(); receive_all(monitor_, report)) {
    std::uint16_t event = 0;
    std::memcpy(&event, report[0].data(), sizeof event);
    cut_off_.reset();
    if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED)
      log_info("the input {} has a sender", options_.endpoint.address);
    if (event != ZMQ_EVENT_DISCONNECTED) continue;
    log_info("a sender has left the input {}", options_.endpoint.address);
    if (!options_.endpoint.bind) cut_off_ = Clock::now();
  }
}

// After a breach of protocol, which a part past the limit is, ZeroMQ does not connect again by itself.
void Receiver::reconnect_if_given_up() {
  if (!cut_off_ || seconds_since(*cut_off_) < retry_expected_s) return;
  cut_off_.reset();
  log_error(
      "the input {} was cut: its sender sent a part past limits.message_mb, is no PUSH socket, or lacks the "
      "keys",
      options_.endpoint.address);
  zmq_disconnect(socket_.handle(), options_.endpoint.address.c_str());
  zmq_connect(socket_.handle(), options_.endpoint.address.c_str());
}

}  // namespace scatterd
