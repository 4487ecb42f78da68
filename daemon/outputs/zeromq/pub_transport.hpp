#pragma once

#include <atomic>
#include <set>

#include "daemon/outputs/zeromq/subscribers.hpp"
#include "daemon/outputs/zeromq/transport.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// A publishing socket whose queues are bounded in bytes. ZeroMQ's own bound counts messages, so it either
/// drops bursts of small ones or hoards large ones. Here it is off; instead, a subscriber that leaves too
/// many bytes unread is disconnected, which frees its queue. Its ZeroMQ reconnects by itself.
class PubTransport final : public Transport {
 public:
  /// Throws InputError if the address cannot be bound. The queues exceed `budget_bytes` by at most one
  /// message, and by what is sent without a call of `make_room`.
  PubTransport(const std::string& address, std::size_t budget_bytes, std::optional<ServerKeys> keys = {});

  void update() override;  ///< It also frees the queues of subscribers that have left.
  bool wanted(std::string_view topic) const override;
  bool make_room() override;
  void send(const std::string& topic, std::string header, Multipart arrays) override;

 private:
  void drop_slowest();

  std::size_t budget_;
  std::atomic<std::size_t> queued_bytes_ = 0;  ///< It must outlive the socket, whose I/O thread lowers it.
  Socket socket_;
  Subscribers subscribers_;
  std::set<std::string> prefixes_;
  Clock::time_point last_drop_;
  /// The last wait for room failed, so `make_room` does not wait again until the queues are within the
  /// budget.
  bool full_ = false;
};

}  // namespace scatterd
