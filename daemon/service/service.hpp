#pragma once

#include <optional>

#include "daemon/config/config.hpp"
#include "daemon/engine/engine.hpp"
#include "daemon/inputs/inputs.hpp"
#include "daemon/stats/server.hpp"

namespace scatterd {

/// The running daemon: an engine with its inputs and its HTTP server.
class Service {
 public:
  /// Is ready for frames when it returns. Throws InputError or DeviceError.
  explicit Service(const Config& config, std::shared_ptr<Device> device = nullptr);

  /// To be called some ten times a second.
  void tick();

  /// Takes in what has arrived, finishes it, and closes the files.
  void drain();

  const Engine& engine() const { return engine_; }

 private:
  Engine engine_;
  std::optional<Inputs> inputs_;
  std::optional<StatsServer> stats_;
};

}  // namespace scatterd
