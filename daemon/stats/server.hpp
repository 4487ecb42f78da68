#pragma once

#include <memory>

#include "daemon/config/config.hpp"
#include "daemon/results/status.hpp"
#include "daemon/stats/route.hpp"

namespace scatterd {

/// Serves the HTTP routes on threads of its own while it lives. Throws InputError if it cannot listen.
class StatsServer {
 public:
  /// Without a `token`, only GET is served.
  StatsServer(const StatsConfig& config, const StatusSource& source, std::vector<Route> more = {},
              std::string token = {});
  ~StatsServer();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scatterd
