#pragma once

#include <atomic>
#include <set>

#include "daemon/base/zeromq/context.hpp"
#include "daemon/outputs/zeromq/subscribers.hpp"
#include "daemon/outputs/zeromq/transport.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// A publishing socket whose queues are bounded in bytes. ZeroMQ's own bound counts messages, so it either
/// drops bursts of small ones or hoards large ones. Here it is off; instead, a subscriber that leaves too
/// many bytes unread is disconnected, which frees its queue. Its ZeroMQ reconnects by itself.
class PubTransport final : public Transport {
 public:
  /// Throws InputError if the address cannot be bound. The queues pass `budget_bytes` by at most one
  /// message, and by what is sent without asking `make_room`.
  PubTransport(const std::string& address, std::size_t budget_bytes, std::optional<ServerKeys> keys = {});

  void update() override;  ///< It also frees the queues of those who have left.
  bool wanted(std::string_view topic) const override;
  bool make_room() override;
  void send(const std::string& topic, std::string header, std::vector<zmq::message_t> arrays) override;

 private:
  void drop_slowest();

  std::size_t budget_;
  std::atomic<std::size_t> queued_ = 0;  ///< Outlives the context, whose thread counts it down.
  CurveContext gate_;
  zmq::socket_t socket_;
  Subscribers subscribers_;
  std::set<std::string> prefixes_;
  Clock::time_point last_drop_;
  bool jammed_ = false;  ///< Waiting for room was in vain; do not wait again until there has been some.
};

}  // namespace scatterd
