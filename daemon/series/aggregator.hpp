#pragma once

#include "daemon/outputs/sink_dispatcher.hpp"
#include "scatterd/profile.hpp"

namespace scatterd {

class Device;

/// Whether the config asks for anything that is made of several frames, or for late values.
bool needs_aggregator(const Config& config);

/// The sink that makes those of what the ledger lets through, and passes them on to `out` with all the rest.
/// It calls `fail` if a device does. Only `config` can have late values; for the rest each series has its
/// own.
std::unique_ptr<ResultSink> make_aggregator(const Config& config, const std::vector<const Device*>& devices,
                                            Profile& profile, SinkDispatcher& out,
                                            std::function<void(std::string_view)> fail);

inline std::unique_ptr<ResultSink> make_aggregator(const Config& config, const Device& device,
                                                   Profile& profile, SinkDispatcher& out,
                                                   std::function<void(std::string_view)> fail) {
  return make_aggregator(config, std::vector{&device}, profile, out, std::move(fail));
}

}  // namespace scatterd
