#include "daemon/config/rules.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "proto/error.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::uint64_t most_bins = std::uint64_t{1} << 24;

/// The members of one group of a result file, some of which users name.
class Names {
 public:
  explicit Names(std::set<std::string> reserved) : reserved_(std::move(reserved)) {}

  void add(const std::string& name, const std::string& place) {
    const auto refuse = [&](std::string_view why) {
      throw InputError("{} cannot be {}: {}", place, quoted_text(name), why);
    };
    if (name.find('/') != std::string::npos) refuse("a slash cannot be part of an HDF5 name or a topic");
    if (name == "." || name == "..") refuse("HDF5 would take it for a path");
    if (trimmed(name) != name) refuse("it starts or ends with a blank");
    if (reserved_.contains(name)) refuse("result files use that name for something else");
    if (!taken_.insert(name).second) refuse("an earlier one has that name");
  }

 private:
  std::set<std::string> reserved_, taken_;
};

void check_inputs(const std::vector<InputConfig>& inputs) {
  std::set<std::string> addresses;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const InputConfig& input = inputs[i];
    if (input.protocol != inputs[0].protocol || input.channel != inputs[0].channel) {
      throw InputError("inputs[{}].{} differs from that of inputs[0]; inputs are links of one stream", i,
                       input.protocol != inputs[0].protocol ? "protocol" : "channel");
    }
    if (!input.channel.empty() && input.protocol != Protocol::stream_v2) {
      throw InputError("inputs[{}].channel is only for the protocol stream_v2", i);
    }
    // Several connections to one sender are a way to more throughput, so only a bind must be unique.
    if (input.endpoint.bind && !addresses.insert(input.endpoint.address).second) {
      throw InputError("inputs[{}].bind is the address of an earlier input", i);
    }
  }
}

void check_binning(const Binning& binning, const std::string& place) {
  if (const auto& range = binning.radial_range; range && (*range)[0] >= (*range)[1]) {
    throw InputError("{}.radial_range must go from low to high, not from {} to {}", place, (*range)[0],
                     (*range)[1]);
  }
  if (const auto& range = binning.azimuth_range) {
    const auto [from, to] = *range;
    if (from == to || std::abs(to - from) > 360) {
      throw InputError("{}.azimuth_range must span more than 0 and at most 360 degrees, not {} to {}", place,
                       from, to);
    }
  }
  if (std::uint64_t{binning.bins} * binning.azimuth_bins > most_bins) {
    throw InputError("{}: bins times azimuth_bins must be at most {}", place, most_bins);
  }
}

void check_integrations(const Config& config) {
  Names names({"data", "definition", "end_time", "events", "instrument", "ledger", "meta", "process",
               "sample", "start_time", "title", "values", "xpcs"});
  for (std::size_t i = 0; i < config.integrations.size(); ++i) {
    const std::string place = fmt::format("integrations[{}]", i);
    names.add(config.integrations[i].name, place + ".name");
    check_binning(config.integrations[i].binning, place);
  }
  const bool native = !config.inputs.empty() && config.inputs[0].protocol == Protocol::native;
  if (!config.integrations.empty() && !config.geometry && native) {
    throw InputError("integrations need \"geometry\", a PONI file: the native protocol carries none");
  }
}

}  // namespace

void check_rules(const Config& config) {
  check_inputs(config.inputs);
  check_integrations(config);
  Names values({"monitor", "time"});
  for (std::size_t i = 0; i < config.values.size(); ++i) {
    values.add(config.values[i], fmt::format("values[{}]", i));
  }
  if (config.corrections.delta_dummy > 0 && !config.corrections.dummy) {
    throw InputError("corrections.delta_dummy needs corrections.dummy");
  }
  const auto takes_publisher_address = [&](const InputConfig& input) {
    return config.publish && input.endpoint.address == config.publish->bind;
  };
  if (std::ranges::any_of(config.inputs, takes_publisher_address)) {
    throw InputError("publish.bind is the address of an input");
  }
  if (config.integrations.empty() && !config.events) {
    throw InputError("there is nothing to compute: give \"integrations\", \"events\" or both");
  }
}

}  // namespace scatterd
