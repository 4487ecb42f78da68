#pragma once

#include <string>
#include <vector>
#include <zmq.hpp>

namespace scatterd {

/// Where the publisher's messages leave the daemon.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Learns of peers that have come and gone.
  virtual void update() {}

  /// Whether anybody takes `topic`, as of the last update.
  virtual bool wanted(std::string_view /*topic*/) const { return true; }

  /// Gets the queues within their budget; false if that failed.
  virtual bool make_room() { return true; }

  virtual void send(const std::string& topic, std::string header, std::vector<zmq::message_t> arrays) = 0;
};

}  // namespace scatterd
