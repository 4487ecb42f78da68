#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "daemon/base/descriptor.hpp"
#include "daemon/base/thread_pool.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// One request and its reply.
struct Exchange {
  Descriptor socket;  ///< It does not block.
  std::string received, reply;
  bool has_head = false;  ///< `received` has the whole head of the request. Otherwise that is too long.
};

/// Waits on one thread for all the clients that are slow to send a request's head or to take a reply, so that
/// they hold up no other. If there are too many of them, the oldest is dropped.
class Connections {
 public:
  /// `serve` is called on one of so many `threads`, and fills in the reply.
  Connections(Descriptor listener, std::size_t threads, std::function<void(Exchange&)> serve);
  /// Waits for the calls of `serve`, and gives their replies a second to leave.
  ~Connections();

 private:
  enum class Phase : std::uint8_t { receiving, sending, closing, over };
  struct Client {
    Exchange exchange;
    Phase phase = Phase::receiving;
    Clock::time_point deadline;
    std::size_t sent = 0;
  };

  void run(const std::stop_token& stop);
  void wait_and_move_on(bool accepts);
  void accept_clients();
  void receive(Client& client);
  static void send(Client& client);
  void drop_surplus();

  const Descriptor listener_, wake_;
  const std::function<void(Exchange&)> serve_;
  std::list<Client> clients_;  ///< Those that are not being served, the oldest first.
  std::size_t being_served_ = 0;
  std::mutex mutex_;
  std::list<Client> served_;  ///< The mutex guards this alone.
  ThreadPool servers_;
  std::jthread thread_;
};

}  // namespace scatterd
