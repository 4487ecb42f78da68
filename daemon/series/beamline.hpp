#pragma once

#include <deque>
#include <mutex>
#include <stop_token>

#include "scatterd/engine.hpp"

namespace scatterd {

class Joiner;

/// All that a config asks for but its inputs and its HTTP server: an engine for each detector, and the joined
/// patterns. They share the devices, the sockets for results and the memory limit. A config for one detector
/// gives one engine, which is just as it would be alone.
class Beamline {
 public:
  /// Gives a further sink for the detector or joined pattern of this name, or null.
  using MakeSink = std::function<std::unique_ptr<ResultSink>(const std::string& name)>;

  /// It is ready for frames when this returns. `device` replaces the config's choice. Throws InputError and
  /// DeviceError.
  Beamline(const Config& config, const MakeSink& make_sink, std::shared_ptr<Device> device = nullptr);
  ~Beamline();

  bool has_several() const { return has_several_; }
  /// There is one for each of the config's detectors, in their order.
  std::deque<Engine>& engines() { return engines_; }
  const std::deque<Engine>& engines() const { return engines_; }

  struct Member {
    std::string name;  ///< It is empty in a config for one detector.
    SeriesSource* source;
    bool is_joined;
  };
  /// Gives the detectors, and then the joined patterns.
  const std::vector<Member>& members() const { return members_; }

  /// Lets the series of a detector, and the rows that wait for it, time out. `quiet_s` is as in Engine::tick.
  void tick(std::size_t detector, double quiet_s);

  /// Reloads all detectors and joined patterns, or throws InputError and reloads none. Only one thread at a
  /// time may call it.
  Reloaded reload(Config config);
  std::shared_ptr<const Config> config() const;
  /// Counts the reloads that have changed something. The members count their own too.
  std::uint32_t revision() const;

  // These do for all members what Engine's do for one.
  void prepare_to_finish();
  void finish();
  std::string failure() const;

 private:
  void reload_from(std::size_t detector, const Config& next, const std::function<void()>& when_ready,
                   Reloaded& outcome);

  const bool has_several_;
  mutable std::mutex mutex_;  ///< Guards the config and the revision.
  std::shared_ptr<const Config> config_;
  std::uint32_t revision_ = 0;
  std::unique_ptr<Joiner> joiner_;  ///< It outlives the engines, whose sinks use it.
  std::deque<Engine> engines_;
  std::vector<Member> members_;
};

}  // namespace scatterd
