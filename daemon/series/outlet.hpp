#pragma once

#include "daemon/pipeline/device_pipelines.hpp"
#include "daemon/series/aggregator.hpp"
#include "daemon/series/ledger.hpp"

namespace scatterd {

class Transport;

/// What a detector or a joined pattern shares with the others of its daemon.
struct Sharing {
  /// Opens the config's devices, unless one is `given` in their place. Throws InputError and DeviceError.
  Sharing(const Config& config, std::shared_ptr<Device> given);

  /// Opens the config's sockets for results. Throws InputError.
  void open_transports(const Config& config);

  Devices devices;
  double device_share = 1;  ///< The fraction of each device's memory that a detector may take.
  std::string run;
  /// Tells the pusher that a consumer which takes nothing is to be waited for only briefly.
  std::stop_source stopping;
  /// Each socket closes when the last of its users lets go of it.
  std::shared_ptr<Transport> publish, push;
};

/// The way of results from the ledger through the aggregator to the sinks, for one detector or one joined
/// pattern.
class Outlet {
 public:
  /// `config` is that at the start, and must outlive the outlet. The functions are the ledger's.
  Outlet(const Config& config, Profile& profile, const Sharing& sharing, Ledger::MakeTerms make_terms,
         std::function<void()> hurry);

  /// Makes the writer and the publishers that the config asks for, and adds those of the `further` sinks
  /// that are not null. Throws InputError.
  void add_sinks(const Sharing& sharing, std::vector<std::unique_ptr<ResultSink>> further);

  /// Puts the aggregator between the ledger and the sinks, unless it is there. It calls `fail` if a device
  /// fails.
  void add_aggregator(const std::vector<const Device*>& devices, std::function<void(std::string_view)> fail);

  /// Makes the output folder of the `next` config ready. Throws InputError.
  static void prepare_folder(const Config& former, const Config& next);

  /// Waits for room in the sinks' queues. With `overload: shed` they may grow much longer, but are still
  /// bounded, since each shed frame adds a report to them.
  void wait_for_sinks() const;

  /// The config must have late values.
  void post_values(const ValuesMessage& late);
  /// Lets series and late values time out.
  void tick(double quiet_s);

  /// Closes every series and file. No frame may be in flight.
  void finish();

  /// Gives all of the status but what concerns the inputs, the devices and the revision.
  Status status() const;
  std::string trouble() const;
  std::optional<SeriesStatus> series(const std::string& name, double wait_s) const;

  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }

 private:
  const Config& config_;
  Profile& profile_;
  const std::string run_;
  const Clock::time_point started_ = Clock::now();
  SinkDispatcher sinks_;
  /// Runs the aggregator between the ledger and `sinks_`, once a config has needed one.
  SinkDispatcher aggregating_;
  std::atomic<SinkDispatcher*> front_ = &sinks_;
  AggregatingSink* aggregator_ = nullptr;  ///< Is set from the start if the config has late values.
  std::atomic<bool> is_time_posted_ = false;
  Ledger ledger_;
};

}  // namespace scatterd
