#include "daemon/config/detector_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

bool is_plain_name(const std::string& name) {
  return !name.starts_with('-') && std::ranges::all_of(lowercase(name), [](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || c == '_' || c == '-';
  });
}

std::vector<InputConfig> inputs_at(const Config& detector, const std::string& address) {
  std::vector<InputConfig> inputs = detector.inputs;
  std::erase_if(inputs, [&](const InputConfig& input) { return input.endpoint.address != address; });
  return inputs;
}

/// Two sockets on one stream would each get half of its frames, so the detectors must be able to share one.
void check_can_share(const Config& one, const Config& other, const std::string& address) {
  const std::vector<InputConfig> mine = inputs_at(one, address);
  std::vector<InputConfig> theirs = inputs_at(other, address);
  if (theirs.empty()) return;
  const std::string both =
      fmt::format("{} and {} both have the input {}", one.detector, other.detector, address);
  if (mine[0].channel.empty() || theirs[0].channel.empty() || mine[0].channel == theirs[0].channel)
    throw InputError("{}, so they must each name another channel of a stream_v2 stream", both);
  for (InputConfig& input : theirs) input.channel = mine[0].channel;
  if (mine != theirs) throw InputError("{}, so they must list it alike but for the channel", both);
}

}  // namespace

void check_names(std::span<const std::string> detectors, std::span<const JoinedConfig> joined) {
  std::set<std::string> taken;
  const auto add = [&](const std::string& name, const std::string& place) {
    if (!is_plain_name(name))
      throw InputError("{} cannot be {}: it may hold letters, digits, _ and -, and cannot start with -",
                       place, quoted_text(name));
    if (!taken.insert(lowercase(name)).second)
      throw InputError("{} cannot be {}: a detector or a joined pattern has that name", place,
                       quoted_text(name));
  };
  for (std::size_t i = 0; i < detectors.size(); ++i) add(detectors[i], fmt::format("detectors[{}].name", i));
  for (std::size_t i = 0; i < joined.size(); ++i) {
    add(joined[i].integration.name, fmt::format("joined[{}].integration.name", i));
    const std::vector<std::string>& members = joined[i].detectors;
    if (members.size() < 2) throw InputError("joined[{}] needs at least two detectors", i);
    for (const std::string& name : members) {
      if (std::ranges::count(detectors, name) == 0)
        throw InputError("joined[{}].detectors has {}, which is none of {}", i, quoted_text(name),
                         fmt::join(detectors, ", "));
      if (std::ranges::count(members, name) > 1)
        throw InputError("joined[{}].detectors has {} twice", i, name);
    }
  }
}

void check_joined(const Config& config, const JoinedConfig& joined) {
  const IntegrationConfig& integration = joined.integration;
  if (!integration.needs_geometry())
    throw InputError("a joined pattern has the bins of a unit, and cannot have regions or a matrix");
  if (integration.sigma_clip || integration.median)
    throw InputError("a joined pattern adds sums, so it cannot have sigma_clip or median");
  if (integration.errors == ErrorModel::azimuthal || integration.errors == ErrorModel::hybrid)
    throw InputError("a joined pattern adds sums, so its errors must be none, poisson or variance");
  if (const auto& second = integration.binning.second_axis; second && second->bins > 0 && !second->range)
    throw InputError("a joined map needs second_axis.range");
  if (!config.shard.empty())
    throw InputError(
        "a shard cannot join, since the detectors' frames of one id may go to different daemons");
  std::set<bool> solid_angles;
  for (const Config& detector : config.detectors) {
    if (std::ranges::count(joined.detectors, detector.detector) == 0) continue;
    solid_angles.insert(detector.corrections.solid_angle);
    if (!integration.binning.radial_range && !detector.geometry)
      throw InputError("it needs radial_range, since {} has no \"geometry\"", detector.detector);
  }
  if (solid_angles.size() > 1) throw InputError("its detectors must have the same corrections.solid_angle");
}

void check_shared_inputs(const Config& config) {
  for (std::size_t i = 0; i < config.inputs.size(); ++i) {
    const InputConfig& input = config.inputs[i];
    const bool has_taker =
        std::ranges::any_of(config.detectors, [](const Config& detector) { return !!detector.late_values; });
    if (input.protocol != Protocol::native || !has_taker)
      throw InputError(
          "inputs[{}] stands beside \"detectors\", where an input is native and brings late_values for all; "
          "frames come on a detector's own inputs",
          i);
    for (const Config& detector : config.detectors) {
      if (!inputs_at(detector, input.endpoint.address).empty())
        throw InputError("inputs[{}] has the address of an input of {}", i, detector.detector);
    }
  }
  for (auto one = config.detectors.begin(); one != config.detectors.end(); ++one) {
    for (auto other = one + 1; other != config.detectors.end(); ++other) {
      for (const InputConfig& input : one->inputs) check_can_share(*one, *other, input.endpoint.address);
    }
  }
}

}  // namespace scatterd
