#pragma once

#include <optional>

#include "daemon/inputs/inputs.hpp"
#include "daemon/outputs/live/view.hpp"
#include "daemon/service/control.hpp"
#include "daemon/service/http/server.hpp"

namespace scatterd {

/// The running daemon: the engines of its detectors with their inputs, and its HTTP server.
class Service {
 public:
  /// The service is ready for frames when this returns. Reloads read the config from `file`. Throws
  /// InputError or DeviceError.
  explicit Service(const Config& config, std::shared_ptr<Device> device = nullptr,
                   const std::filesystem::path& file = {});
  ~Service() { stop_inputs(); }

  /// Lets series time out. Call it about ten times a second.
  void tick();

  /// Stops the inputs, reduces what has arrived, and closes the files.
  void drain();

  const Engine& engine(std::size_t detector = 0) const { return beamline_.engines().at(detector); }
  /// Says why a device failed, or is empty.
  std::string failure() const { return beamline_.failure(); }
  Control& control() { return control_; }

 private:
  void stop_inputs();

  std::map<std::string, LiveView> views_;  ///< By the name of the detector or joined pattern.
  Beamline beamline_;
  Control control_;
  std::deque<Inputs> inputs_;  ///< Those of each detector.
  std::optional<StatsServer> stats_;
};

}  // namespace scatterd
