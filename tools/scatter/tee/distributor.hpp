#pragma once

#include "tools/scatter/tee/backlog.hpp"

namespace scatterd {

/// The bound of each of the tee's sockets. It is small because ZeroMQ counts messages; backlogs, which count
/// bytes, do the buffering.
inline constexpr int tee_queue_messages = 8;

/// Shares one stream among any number of consumers. Each frame goes to one that can take it now, so an absent
/// or slow consumer holds nothing up. Each start and end goes to all.
class Distributor {
 public:
  /// Throws InputError, naming the `role`, if an address cannot be used.
  Distributor(const std::vector<Endpoint>& endpoints, std::string_view role);

  const std::string& addresses() const { return addresses_; }

  void push(Multipart& message, bool boundary);

  /// Sends until no socket takes more, and returns the number of messages that have left the backlog.
  std::uint64_t send();

  /// Adds items that fire when a consumer for which messages wait can take one.
  void add_poll_items(std::vector<zmq::pollitem_t>& items);

  // These three do what Backlog's do.
  std::uint64_t trim_to(std::size_t budget) { return backlog_.trim_to(budget); }
  std::size_t bytes() const { return backlog_.bytes(); }
  std::size_t size() const;

  /// Closes the sockets, and returns whether each sent what it still held within `seconds`.
  bool close_within(double seconds);
  void close();

 private:
  struct Consumer {
    explicit Consumer(const SocketOptions& options) : socket(zmq::socket_type::push, options) {}

    Socket socket;
    Backlog boundaries;  ///< The starts and ends that it must take before any further frame.
  };

  bool send_next();

  std::deque<Consumer> consumers_;
  std::string addresses_;
  Backlog backlog_;
  std::size_t next_consumer_ = 0;
};

}  // namespace scatterd
