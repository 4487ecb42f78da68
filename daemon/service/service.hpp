#pragma once

#include <optional>

#include "daemon/inputs/inputs.hpp"
#include "daemon/outputs/live/view.hpp"
#include "daemon/service/control.hpp"
#include "daemon/service/http/server.hpp"

namespace scatterd {

/// The running daemon: an engine with its inputs and its HTTP server.
class Service {
 public:
  /// The service is ready for frames when this returns. Reloads read the config from `file`. Throws
  /// InputError or DeviceError.
  explicit Service(const Config& config, std::shared_ptr<Device> device = nullptr,
                   const std::filesystem::path& file = {});

  /// Lets series time out. Call it about ten times a second.
  void tick();

  /// Stops the inputs, reduces what has arrived, and closes the files.
  void drain();

  const Engine& engine() const { return engine_; }
  Control& control() { return control_; }

 private:
  LiveView view_;
  Engine engine_;
  Control control_;
  std::optional<Inputs> inputs_;
  std::optional<StatsServer> stats_;
};

}  // namespace scatterd
