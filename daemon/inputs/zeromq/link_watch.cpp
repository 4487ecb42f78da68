#include "daemon/inputs/zeromq/link_watch.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <array>

#include "daemon/base/log.hpp"
#include "daemon/base/zeromq/connection.hpp"

namespace scatterd {
namespace {

constexpr long retry_expected_ms = 300;  // If ZeroMQ reconnects by itself, it begins within this time.

/// Says whether the peer has closed the connection, and all that it sent was read.
bool has_left(int connection) {
  pollfd request{connection, POLLRDHUP, 0};
  int unread = 0;
  return poll(&request, 1, 0) > 0 && (ioctl(connection, FIONREAD, &unread) != 0 || unread == 0);
}

}  // namespace

LinkWatch::LinkWatch(Socket& socket, InputConfig input)
    : input_(std::move(input)),
      monitor_(socket, ZMQ_EVENT_LISTENING | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |
                           ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_CONNECT_RETRIED),
      thread_([this](const std::stop_token& stop) { watch(stop); }) {}

void LinkWatch::watch(const std::stop_token& stop) {
  const Descriptor wake(eventfd(0, EFD_CLOEXEC));
  const std::stop_callback on_stop(stop, [&] { eventfd_write(wake, 1); });
  while (!stop.stop_requested()) {
    std::array<zmq::pollitem_t, 2> items{{monitor_.poll_item(), {nullptr, wake, ZMQ_POLLIN, 0}}};
    if (zmq_poll(items.data(), items.size(), is_disconnected_ ? retry_expected_ms : -1) == 0) {
      is_disconnected_ = false;
      report_cut();
      is_cut_ = true;
    }
    while (const std::optional<SocketMonitor::Event> event = monitor_.next()) note(*event);
  }
}

void LinkWatch::note(SocketMonitor::Event event) {
  const std::string& address = input_.endpoint.address;
  is_disconnected_ = event.type == ZMQ_EVENT_DISCONNECTED && !input_.endpoint.bind;
  if (event.type == ZMQ_EVENT_LISTENING) listener_ = event.descriptor;
  if (event.type == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) log_info("the input {} has a sender", address);
  if (event.type == ZMQ_EVENT_ACCEPTED) {
    senders_[event.descriptor] = duplicate_connection(event.descriptor, listener_);
    if (senders_.size() > input_.senders.value_or(1)) {
      log_warning(
          "the input {} has {} senders, whose queues can take more than its share of limits.memory_mb; raise "
          "inputs[].senders",
          address, senders_.size());
    }
  }
  if (event.type != ZMQ_EVENT_DISCONNECTED) return;
  log_info("a sender has left the input {}", address);
  if (const auto sender = senders_.extract(event.descriptor);
      sender && sender.mapped() >= 0 && !has_left(sender.mapped()))
    report_cut();
}

void LinkWatch::report_cut() const {
  log_error(
      "the input {} was cut: its sender sent a part past limits.message_mb, is no PUSH socket, or lacks the "
      "keys",
      input_.endpoint.address);
}

}  // namespace scatterd
