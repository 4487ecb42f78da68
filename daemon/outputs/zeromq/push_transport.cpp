#include "daemon/outputs/zeromq/push_transport.hpp"

#include "daemon/base/log.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr int messages_queued = 8;  // each is at most a sixteenth of the publisher's budget, or one frame
constexpr int try_ms = 250;
constexpr int patience_at_stop_ms = 5000;

}  // namespace

PushTransport::PushTransport(const Endpoint& endpoint, std::stop_token stopping,
                             std::optional<ServerKeys> keys)
    : address_(endpoint.address),
      stopping_(std::move(stopping)),
      gate_(std::move(keys)),
      socket_(gate_.context(), zmq::socket_type::push) {
  gate_.guard(socket_);
  socket_.set(zmq::sockopt::sndhwm, messages_queued);
  socket_.set(zmq::sockopt::sndtimeo, try_ms);
  socket_.set(zmq::sockopt::immediate, 1);
  socket_.set(zmq::sockopt::linger, patience_at_stop_ms);
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::ipv6, address_.starts_with("tcp://["));
  try {
    endpoint.bind ? socket_.bind(address_) : socket_.connect(address_);
  } catch (const zmq::error_t& error) {
    throw InputError("push: cannot use {}: {}", address_, error.what());
  }
}

PushTransport::~PushTransport() {
  if (lost_ > 0)
    log_error("the last {} messages were not pushed to {}: nobody took them before the stop", lost_,
              address_);
}

// Once the first part is taken, so are the others.
void PushTransport::send(const std::string& topic, std::string header, std::vector<zmq::message_t> arrays) {
  for (int waited_ms = 0, tries = 0;
       lost_ > 0 || !socket_.send(zmq::buffer(topic), zmq::send_flags::sndmore);) {
    if (lost_ > 0 || (stopping_.stop_requested() && (waited_ms += try_ms) >= patience_at_stop_ms)) {
      ++lost_;
      return;
    }
    if (++tries == 8) log_warning("the daemon waits for a consumer on {} (push)", address_);
  }
  arrays.emplace(arrays.begin(), header);
  for (zmq::message_t& part : arrays) {
    socket_.send(part, &part == &arrays.back() ? zmq::send_flags::none : zmq::send_flags::sndmore);
  }
}

}  // namespace scatterd
