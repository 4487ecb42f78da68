#pragma once

#include "daemon/outputs/sink_dispatcher.hpp"
#include "scatterd/profile.hpp"

namespace scatterd {

class Device;

/// Says whether the config has late values, or a stage with accumulators.
bool needs_aggregator(const Config& config);

class AggregatingSink : public ResultSink {
 public:
  /// Sets the clock by which late values time out. Until the first call, that is the wall clock.
  virtual void keep_time(double quiet_s) = 0;
};

/// Makes the sink that stands between the ledger and the other sinks. It joins late values to their frames,
/// runs each series' accumulators, and passes all results on to `out`. It calls `fail` if a device fails. The
/// late values are those of `config`; the accumulators are those of each series' own config.
std::unique_ptr<AggregatingSink> make_aggregator(const Config& config,
                                                 const std::vector<const Device*>& devices, Profile& profile,
                                                 SinkDispatcher& out,
                                                 std::function<void(std::string_view)> fail);

}  // namespace scatterd
