#pragma once

#include <memory>

#include "daemon/service/http/route.hpp"
#include "scatterd/config.hpp"
#include "scatterd/status.hpp"

namespace scatterd {

/// Serves the HTTP routes on threads of its own while it lives. Throws InputError if it cannot listen.
class StatsServer {
 public:
  /// Without a `token`, only GET is served.
  StatsServer(const StatsConfig& config, const StatusSource& source, std::vector<HttpRoute> more = {},
              std::string token = {});
  /// Serves only these routes, without those of a daemon's status.
  StatsServer(const StatsConfig& config, std::vector<HttpRoute> routes, std::string token = {});
  ~StatsServer();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace scatterd
