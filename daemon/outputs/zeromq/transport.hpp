#pragma once

#include "daemon/base/zeromq/socket.hpp"
#include "daemon/config/keys.hpp"

namespace scatterd {

/// The socket through which the publisher's messages leave the daemon.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Takes note of peers that have connected or left.
  virtual void update() {}

  /// Returns whether any peer wants `topic`, as of the last update.
  virtual bool wanted(std::string_view /*topic*/) const { return true; }

  /// Brings the queues within their budget, and returns false if it could not.
  virtual bool make_room() { return true; }

  virtual void send(const std::string& topic, std::string header, Multipart arrays) = 0;
};

}  // namespace scatterd
