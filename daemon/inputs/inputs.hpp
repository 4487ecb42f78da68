#pragma once

#include <deque>
#include <thread>

#include "daemon/inputs/source.hpp"

namespace scatterd {

/// Makes the sources of each of the config's detectors, whose `engines` are given. Detectors that have the
/// same input share its socket, so either all these sources must run, or none. Throws InputError.
std::vector<Sources> make_sources(const Config& config, const std::deque<Engine>& engines);

/// Runs sources into an engine, each on a thread of its own.
class Inputs {
 public:
  Inputs(Engine& engine, Sources sources);

  /// Stops the sources, and waits until they have submitted what has arrived.
  ~Inputs() { stop(); }

  /// Tells the sources to stop, and does not wait for them.
  void stop() { stop_.request_stop(); }

  /// Returns how long, in all, every source has been idle.
  double quiet_seconds() { return clock_.seconds(); }

 private:
  Sources sources_;
  QuietClock clock_;
  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace scatterd
