#pragma once

#include "tools/scatter/tee/backlog.hpp"
#include "tools/scatter/tee/port.hpp"

namespace scatterd {

/// One stream for any number of consumers. Each frame goes to one of those that can take it now, so an absent
/// or slow one holds nothing up; each start and end goes to all.
class Dealer {
 public:
  /// Throws InputError.
  Dealer(const std::vector<Endpoint>& endpoints, std::string_view role);

  const std::string& addresses() const { return addresses_; }

  void push(Multipart& message, bool boundary);

  /// Sends until no socket takes more, and gives the number of messages that have left the stream.
  std::uint64_t send();

  /// For the sockets that something waits for.
  void add_poll_items(std::vector<zmq::pollitem_t>& items);

  // As a Backlog's:
  std::uint64_t trim_to(std::size_t budget) { return stream_.trim_to(budget); }
  std::size_t bytes() const { return stream_.bytes(); }
  std::size_t size() const;

  /// Gives whether what ZeroMQ still held went out within `seconds`, for each socket.
  bool close_within(double seconds);
  void close();

 private:
  struct Hand {
    Hand(const Endpoint& endpoint, std::string_view role, bool among_others)
        : port(zmq::socket_type::push, endpoint, role, among_others) {}

    Port port;
    Backlog boundaries;  ///< That it must take before any further frame.
  };

  bool deal_next();

  std::deque<Hand> hands_;
  std::string addresses_;
  Backlog stream_;
  std::size_t turn_ = 0;
};

}  // namespace scatterd
