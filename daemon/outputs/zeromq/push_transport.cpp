#include "daemon/outputs/zeromq/push_transport.hpp"

#include "daemon/base/log.hpp"

namespace scatterd {
namespace {

constexpr int queue_messages = 8;  // Each is at most a sixteenth of the publisher's budget, or one frame.
constexpr int try_ms = 250;
constexpr int wait_at_stop_ms = 5000;

}  // namespace

PushTransport::PushTransport(const Endpoint& endpoint, std::stop_token stopping,
                             std::optional<ServerKeys> keys)
    : address_(endpoint.address),
      stopping_(std::move(stopping)),
      socket_(zmq::socket_type::push, {.queue_messages = queue_messages,
                                       .timeout_ms = try_ms,
                                       .linger_ms = wait_at_stop_ms,
                                       .immediate = true,
                                       .server_keys = std::move(keys)}) {
  socket_.open(endpoint, "push");
}

PushTransport::~PushTransport() {
  if (lost_ > 0)
    log_error("the last {} messages were not pushed to {}: nobody took them before the stop", lost_,
              address_);
}

void PushTransport::send(const std::string& topic, std::string header, Multipart arrays) {
  arrays.emplace(arrays.begin(), header);
  arrays.emplace(arrays.begin(), topic);
  for (int waited_ms = 0, tries = 0; lost_ > 0 || !socket_.send(arrays);) {
    if (lost_ > 0 || (stopping_.stop_requested() && (waited_ms += try_ms) >= wait_at_stop_ms)) {
      ++lost_;
      return;
    }
    if (++tries == 8) log_warning("the daemon waits for a consumer on {} (push)", address_);
  }
}

}  // namespace scatterd
