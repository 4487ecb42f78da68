#pragma once

#include <stop_token>

#include "daemon/outputs/zeromq/transport.hpp"

namespace scatterd {

/// A PUSH socket that waits for its consumer, however long that takes, until the daemon stops.
class PushTransport final : public Transport {
 public:
  /// Throws InputError if the address cannot be used.
  PushTransport(const Endpoint& endpoint, std::stop_token stopping, std::optional<ServerKeys> keys = {});
  ~PushTransport() override;

  void send(const std::string& topic, std::string header, Multipart arrays) override;

 private:
  std::string address_;
  std::stop_token stopping_;
  Socket socket_;
  std::uint64_t lost_ = 0;
};

}  // namespace scatterd
