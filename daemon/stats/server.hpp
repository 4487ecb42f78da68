#pragma once

#include <memory>

#include "daemon/config/config.hpp"
#include "daemon/results/status.hpp"

namespace scatterd {

/// Serves the HTTP routes on threads of its own while it lives. Throws InputError if it cannot listen.
class StatsServer {
 public:
  StatsServer(const StatsConfig& config, const StatusSource& source);
  ~StatsServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scatterd
