#pragma once

#include <mutex>

#include "daemon/outputs/zeromq/transport.hpp"

namespace scatterd {

/// Lets the publishers of several detectors, each on its own thread, take turns at one socket.
class SharedTransport final : public Transport {
 public:
  explicit SharedTransport(std::unique_ptr<Transport> transport) : transport_(std::move(transport)) {}

  void update() override {
    const std::lock_guard lock(mutex_);
    transport_->update();
  }
  bool wanted(std::string_view topic) const override {
    const std::lock_guard lock(mutex_);
    return transport_->wanted(topic);
  }
  bool make_room() override {
    const std::lock_guard lock(mutex_);
    return transport_->make_room();
  }
  void send(const std::string& topic, std::string header, Multipart arrays) override {
    const std::lock_guard lock(mutex_);
    transport_->send(topic, std::move(header), std::move(arrays));
  }

 private:
  mutable std::mutex mutex_;
  std::unique_ptr<Transport> transport_;
};

}  // namespace scatterd
