#pragma once

#include <thread>

#include "daemon/inputs/source.hpp"

namespace scatterd {

/// Makes a source for each of the config's inputs. `shape` is that of the frames, if it is known. Throws
/// InputError.
Sources make_sources(const Config& config, std::optional<Shape> shape);

/// Runs sources into an engine, each on a thread of its own.
class Inputs {
 public:
  Inputs(Engine& engine, Sources sources);

  /// Stops the sources, and waits until they have submitted what has arrived.
  ~Inputs() { stop_.request_stop(); }

  /// Returns how long, in all, every source has been idle.
  double quiet_seconds() { return clock_.seconds(); }

 private:
  Sources sources_;
  QuietClock clock_;
  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace scatterd
