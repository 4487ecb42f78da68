#pragma once

#include <thread>
#include <zmq.hpp>

#include "daemon/base/zeromq/curve_keys.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

using Multipart = std::vector<zmq::message_t>;

/// Returns the bytes of each part, which stay valid while `message` is unchanged.
std::vector<Bytes> views_of(const Multipart& message);

/// Makes malloc keep the memory of large messages for reuse. ZeroMQ allocates them one by one, and faulting
/// fresh pages in costs more than receiving them.
void keep_message_memory();

struct SocketOptions {
  int queue_messages = 1000;         ///< The bound of each peer's queue; 0 for none.
  int timeout_ms = -1;               ///< How long a blocking send or receive waits; -1 for ever.
  int linger_ms = 0;                 ///< How long closing waits for unsent messages.
  std::int64_t max_part_bytes = -1;  ///< A peer that sends a larger part is disconnected; -1 for no limit.
  bool immediate = false;            ///< Queue messages only for peers that are connected.
  std::optional<ServerKeys> server_keys;
  std::optional<ClientKeys> client_keys;
};

/// A ZeroMQ socket with its own context and I/O thread, so that its traffic never waits behind another
/// socket's. One thread uses it at a time.
class Socket {
 public:
  explicit Socket(zmq::socket_type type, const SocketOptions& options = {});
  ~Socket() { context_.shutdown(); }

  /// Binds or connects. Throws InputError naming the address and the `role`, such as "the input".
  void open(const Endpoint& endpoint, std::string_view role);

  /// Closes the socket, which must have no monitor. Returns whether all that was queued left in time.
  bool close_within(double seconds);

  /// Queues all parts and empties them. Returns false, with `message` unchanged, if there is no room for it.
  bool send(Multipart& message, zmq::send_flags flags = zmq::send_flags::none);

  /// Returns the next message, or no parts if none came.
  Multipart receive(zmq::recv_flags flags = zmq::recv_flags::none);

  /// Returns an item for zmq::poll. With no `events`, or once the socket is closed, the item never fires.
  zmq::pollitem_t poll_item(int events) {
    return {events != 0 ? socket_.handle() : nullptr, -1, static_cast<short>(events), 0};
  }

  /// For the options and calls that only one type of socket has.
  zmq::socket_t& raw() { return socket_; }

 private:
  friend class SocketMonitor;

  zmq::context_t context_;
  std::jthread authenticator_;  ///< Refuses clients whose keys are not allowed, until the context shuts down.
  zmq::socket_t socket_;
};

/// Reports a socket's connections as they come and go. Make it before the socket opens, and destroy it first.
class SocketMonitor {
 public:
  struct Event {
    int type;        ///< One of ZMQ_EVENT_*.
    int descriptor;  ///< Of the connection or listener, for the types that have one.
  };

  /// `types` is a mask of the ZMQ_EVENT_* to report.
  SocketMonitor(Socket& socket, int types);
  ~SocketMonitor();

  /// Returns the next event, if one is waiting.
  std::optional<Event> next();

  zmq::pollitem_t poll_item() { return {events_.handle(), -1, ZMQ_POLLIN, 0}; }

 private:
  Socket& socket_;
  zmq::socket_t events_;
};

}  // namespace scatterd
