#pragma once

#include "daemon/service/http/route.hpp"
#include "scatterd/config.hpp"
#include "scatterd/status.hpp"

namespace scatterd {

/// The whole config of a running daemon, and the way to change it.
struct ConfigAccess {
  std::filesystem::path file;
  std::function<std::shared_ptr<const Config>()> running;
  /// Reloads with this text for the whole file, and saves it if it can. Throws InputError if it is refused.
  std::function<Reloaded(const std::string& text)> replace;
};

/// Gives POST /live/keep, which adds a window, a fit or a drawn mask to the config, for the page of the
/// detector or joined pattern of this name.
using KeepRoutes = std::function<HttpRoute(const std::string& member)>;

/// All pages change one file, so their routes must come from one call of this.
KeepRoutes keep_routes(ConfigAccess access);

}  // namespace scatterd
