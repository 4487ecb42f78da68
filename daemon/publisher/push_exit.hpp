#pragma once

#include <stop_token>

#include "daemon/access/gate.hpp"
#include "daemon/publisher/exit.hpp"

namespace scatterd {

/// A PUSH socket that waits for its consumer, however long that takes, until the daemon stops.
class PushExit final : public Exit {
 public:
  /// Throws InputError if the address cannot be used.
  PushExit(const Endpoint& endpoint, std::stop_token stopping, std::optional<ServerKeys> keys = {});
  ~PushExit() override;

  void send(const std::string& topic, std::string header, std::vector<zmq::message_t> arrays) override;

 private:
  std::string address_;
  std::stop_token stopping_;
  Gate gate_;
  zmq::socket_t socket_;
  std::uint64_t lost_ = 0;
};

}  // namespace scatterd
