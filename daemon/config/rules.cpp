#include "daemon/config/rules.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "daemon/config/analysis_rules.hpp"
#include "daemon/config/expression.hpp"
#include "daemon/config/second_axis.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::uint64_t most_bins = std::uint64_t{1} << 24;

/// Says why a text cannot name a member of a result file, or is empty if it can.
std::string_view why_no_name(const std::string& name) {
  if (name.find('/') != std::string::npos) return "a slash cannot be part of an HDF5 name or a topic";
  if (name == "." || name == "..") return "HDF5 would take it for a path";
  return trimmed(name) != name ? "it starts or ends with a blank" : "";
}

/// Checks the names that users give to the members of one group of a result file.
class Names {
 public:
  explicit Names(std::set<std::string> reserved) : reserved_(std::move(reserved)) {}

  void add(const std::string& name, const std::string& place) {
    const auto refuse = [&](std::string_view why) {
      throw InputError("{} cannot be {}: {}", place, quoted_text(name), why);
    };
    if (const std::string_view why = why_no_name(name); !why.empty()) refuse(why);
    if (reserved_.contains(name)) refuse("result files use that name for something else");
    if (!taken_.insert(name).second) refuse("an earlier one has that name");
  }

 private:
  std::set<std::string> reserved_, taken_;
};

bool is_detector(const InputConfig& input) {
  return input.protocol != Protocol::native;
}

void check_inputs(const std::vector<InputConfig>& inputs) {
  const auto first = std::ranges::find_if(inputs, is_detector);
  std::set<std::string> addresses;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const InputConfig& input = inputs[i];
    if (is_detector(input) && (input.protocol != first->protocol || input.channel != first->channel)) {
      throw InputError("inputs[{}].{} differs from that of inputs[{}]; inputs are links of one stream", i,
                       input.protocol != first->protocol ? "protocol" : "channel", first - inputs.begin());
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

void check_second_axis(const Binning& binning, const SecondAxis& second, const std::string& place) {
  if (binning.azimuth_bins > 0 || binning.azimuth_range)
    throw InputError("{}.second_axis cannot go with azimuth_bins or azimuth_range", place);
  if (const auto& range = second.range; range && !((*range)[0] < (*range)[1])) {
    throw InputError("{}.second_axis.range must go from low to high, not from {} to {}", place, (*range)[0],
                     (*range)[1]);
  }
  if (label_of(second.unit).quantity == label_of(binning.unit).quantity)
    throw InputError("{}.second_axis.unit is {}, which is the quantity of the first axis too", place,
                     second.unit);
}

void check_grazing(const Binning& binning, const std::string& place) {
  if (is_fibre_unit(binning.unit) && (binning.azimuth_bins > 0 || binning.azimuth_range)) {
    throw InputError(
        "{}.unit is the fibre unit {}, which takes a second_axis, and no azimuth_bins or azimuth_range",
        place, binning.unit);
  }
  if (!binning.grazing) return;
  if (!has_fibre_axis(binning))
    throw InputError("{}.grazing has no effect on {}; it needs a fibre unit, such as qip_nm^-1", place,
                     binning.unit);
  const auto [incidence, tilt, orientation] = *binning.grazing;
  if (!(std::abs(incidence) <= 360 && std::abs(tilt) <= 360) || orientation - 1 >= 8)
    throw InputError("{}.grazing needs angles from -360 to 360, and a sample_orientation from 1 to 8", place);
}

/// Refuses the analyses that take the axis for the length of q, or that need a curve.
void check_axes_suit_analysis(const IntegrationConfig& integration, const std::string& place) {
  const Binning& binning = integration.binning;
  if (!integration.phases.empty() && !second_unit(binning).empty())
    throw InputError("{}.phases are for a curve, not a map", place);
  if (!is_fibre_unit(binning.unit)) return;
  const auto refuse = [&](std::string_view what) {
    throw InputError("{}: a radial axis is needed for {}, and {} is a fibre unit", place, what, binning.unit);
  };
  if (!integration.phases.empty()) refuse("phases");
  if (std::ranges::count(integration.fits, FitModel::guinier, &FitConfig::model) > 0) refuse("a guinier fit");
}

void check_binning(const Binning& binning, const std::string& place) {
  if (binning.second_axis) check_second_axis(binning, *binning.second_axis, place);
  check_grazing(binning, place);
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
  if (std::uint64_t{binning.bins} * second_bins(binning) > most_bins) {
    throw InputError("{}: bins times {} must be at most {}", place,
                     binning.second_axis ? "second_axis.bins" : "azimuth_bins", most_bins);
  }
}

void check_statistics(const IntegrationConfig& integration, const Config& config, const std::string& place) {
  if (integration.errors == ErrorModel::variance && config.corrections.variance.empty()) {
    throw InputError("{}.errors is variance, which needs corrections.variance", place);
  }
  if (integration.sigma_clip && integration.errors == ErrorModel::none) {
    throw InputError("{}.sigma_clip needs an error model other than none", place);
  }
  if (const auto& clip = integration.sigma_clip; clip && clip->threshold == 0 && !clip->chauvenet) {
    throw InputError("{}.sigma_clip needs a threshold above 0, or chauvenet", place);
  }
  if (const auto& median = integration.median; median && median->quantiles[0] > median->quantiles[1]) {
    throw InputError("{}.median.quantiles must go from low to high", place);
  }
}

void check_integrations(const Config& config, Names& values) {
  Names names({"data", "definition", "end_time", "events", "images", "instrument", "ledger", "meta",
               "process", "sample", "start_time", "title", "values", "xpcs"});
  Names fits({});
  for (std::size_t i = 0; i < config.integrations.size(); ++i) {
    const IntegrationConfig& integration = config.integrations[i];
    const std::string place = fmt::format("integrations[{}]", i);
    names.add(integration.name, place + ".name");
    check_binning(integration.binning, place);
    check_statistics(integration, config, place);
    check_axes_suit_analysis(integration, place);
    check_analysis_rules(config, integration, place);
    for (std::size_t f = 0; f < integration.fits.size(); ++f)
      fits.add(integration.fits[f].name, fmt::format("{}.fits[{}].name", place, f));
    for (std::size_t p = 0; p < integration.phases.size(); ++p)
      fits.add(integration.phases[p].name, fmt::format("{}.phases[{}].name", place, p));
    for (std::size_t w = 0; w < integration.windows.size(); ++w) {
      const WindowConfig& window = integration.windows[w];
      values.add(window.name, fmt::format("{}.windows[{}].name", place, w));
      if (second_bins(integration.binning) > 0)
        throw InputError("{}.windows are for a curve, not a cake or a map", place);
      if (window.range[0] >= window.range[1])
        throw InputError("{}.windows[{}].range must go from low to high", place, w);
    }
  }
}

void check_expressions(const Config& config, Names& values) {
  for (std::size_t i = 0; i < config.operands.size(); ++i) {
    const std::string& name = config.operands[i].name;
    if (!is_free_name(name) || std::ranges::count(config.operands, name, &OperandConfig::name) > 1) {
      throw InputError(
          "operands[{}].name cannot be {}: it must be a word that means nothing else in an expression", i,
          quoted_text(name));
    }
  }
  const auto check = [&](const std::string& text, std::string_view list, std::size_t index) {
    try {
      translate_expression(text, config.operands);
    } catch (const InputError& error) {
      throw InputError("{}[{}].expression, {}", list, index, error.what());
    }
  };
  for (std::size_t i = 0; i < config.operations.size(); ++i) {
    if (config.operations[i].file.empty()) check(config.operations[i].expression, "operations", i);
  }
  for (std::size_t i = 0; i < config.scalars.size(); ++i) {
    values.add(config.scalars[i].name, fmt::format("scalars[{}].name", i));
    check(config.scalars[i].expression, "scalars", i);
  }
}

void check_references(const Config& config) {
  if (config.events && config.events->peaks) {
    const std::string& name = config.events->peaks->integration;
    const auto found = std::ranges::find(config.integrations, name, &IntegrationConfig::name);
    if (found == config.integrations.end() || !found->sigma_clip) {
      throw InputError("events.peaks.integration must name an integration with sigma_clip, not {}",
                       quoted_text(name));
    }
    if (config.xpcs) throw InputError("events.peaks cannot go with xpcs, which correlates all counts");
  }
  for (const std::string& name : config.late_values.value_or(LateValuesConfig()).names) {
    if (name == "monitor" || std::ranges::count(config.values, name) > 0) continue;
    throw InputError("late_values.names has {}, which is neither monitor nor in \"values\"",
                     quoted_text(name));
  }
  if (config.images && config.images->every == 0 && !config.images->sum) {
    throw InputError("images.every can be 0, the whole series, only with images.sum");
  }
  if (config.corrections.absolute_solid_angle && !config.corrections.solid_angle) {
    throw InputError("corrections.absolute_solid_angle needs corrections.solid_angle");
  }
  if (!config.xpcs || !config.xpcs->rings) return;
  const Binning& rings = *config.xpcs->rings;
  if (is_fibre_unit(rings.unit))
    throw InputError("xpcs.rings need a radial unit, and {} is a fibre unit; give xpcs.regions", rings.unit);
  check_binning(rings, "xpcs.rings");
}

/// The schema refuses these numbers in a file. In a config that a program has built they would stall the
/// pipeline, or divide by zero.
void check_ranges(const Config& config) {
  const auto require = [](bool holds, std::string_view key, std::string_view range) {
    if (!holds) throw InputError("{} must be {}", key, range);
  };
  require(config.batch.frames >= 1 && config.batch.frames <= 4096, "batch.frames", "from 1 to 4096");
  require(config.batch.sparse_frames.value_or(1) - 1 < 4096, "batch.sparse_frames", "from 1 to 4096");
  require(config.batch.in_flight.value_or(1) >= 1, "batch.in_flight", "at least 1");
  require(std::ranges::count(config.inputs, 0U, &InputConfig::senders) == 0, "inputs[].senders",
          "at least 1");
  require(config.limits.memory_mb >= 1, "limits.memory_mb", "at least 1");
  require(config.corrections.normalization_factor > 0 &&
              std::isnormal(static_cast<float>(config.corrections.normalization_factor)),
          "corrections.normalization_factor", "above 0, and within the range of float32");
  require(config.limits.id_jump >= 1, "limits.id_jump", "at least 1");
  require(config.limits.open_series >= 1, "limits.open_series", "at least 1");
  require(config.events.value_or(EventsConfig()).threshold > 0, "events.threshold", "above 0");
  for (std::size_t i = 0; i < config.integrations.size(); ++i)
    require(config.integrations[i].binning.bins >= 1, fmt::format("integrations[{}].bins", i), "at least 1");
}

void check_access(const Config& config) {
  if (config.access.secret_key.empty() != config.access.allowed.empty())
    throw InputError("access.secret_key and access.allowed go together");
  for (std::size_t i = 0; i < config.inputs.size(); ++i) {
    if (config.inputs[i].curve.value_or(false) && config.access.secret_key.empty())
      throw InputError("inputs[{}].curve needs access.secret_key", i);
  }
}

/// Refuses what needs all the frames on one device.
void check_no_device_sums(const Config& config, std::string_view among) {
  if (config.xpcs) {
    throw InputError(
        "live g2 (xpcs) cannot be split by frame among {}; keep the events, and run scatter correlate on "
        "them",
        among);
  }
  if (config.images && config.images->sum)
    throw InputError("images.sum cannot be split by frame among {}", among);
}

}  // namespace

std::string why_no_further_value(const Config& config, const std::string& name) {
  constexpr std::size_t longest = 100;
  if (name.empty() || name.size() > longest) return fmt::format("a name has from 1 to {} bytes", longest);
  if (std::ranges::any_of(name, [](unsigned char letter) { return letter < ' '; }))
    return "it holds a control character";
  if (name == "time" || name == "monitor" || std::ranges::count(config.value_names(), name) > 0)
    return "another value has that name";
  return std::string(why_no_name(name));
}

void check_can_be_split(const Config& config, std::string_view among) {
  check_no_device_sums(config, among);
  if (config.late_values) throw InputError("late_values cannot be split by frame among {}", among);
  for (std::size_t i = 0; i < config.integrations.size(); ++i) {
    if (!config.integrations[i].average) continue;
    throw InputError(
        "integrations[{}].average cannot be split by frame among {}; scatter export --average pools the "
        "merged "
        "file's frames",
        i, among);
  }
}

void check_rules(const Config& config) {
  check_ranges(config);
  check_inputs(config.inputs);
  check_access(config);
  if (config.devices.size() > 1) check_no_device_sums(config, "several devices");
  if (!config.shard.empty()) check_can_be_split(config, "shards");
  Names values({"fill_factor", "monitor", "time"});
  for (std::size_t i = 0; i < config.values.size(); ++i) {
    values.add(config.values[i], fmt::format("values[{}]", i));
  }
  check_integrations(config, values);
  check_expressions(config, values);
  check_references(config);
  if (config.corrections.delta_dummy > 0 && !config.corrections.dummy) {
    throw InputError("corrections.delta_dummy needs corrections.dummy");
  }
  const auto takes_publisher_address = [&](const InputConfig& input) {
    return config.publish && input.endpoint.address == config.publish->bind;
  };
  if (std::ranges::any_of(config.inputs, takes_publisher_address)) {
    throw InputError("publish.bind is the address of an input");
  }
}

void check_is_useful(const Config& config) {
  if (config.needs_geometry() && !config.geometry && !config.inputs.empty() &&
      std::ranges::none_of(config.inputs, is_detector)) {
    throw InputError(
        "integrations, rings and geometric corrections need \"geometry\", a PONI file: the native protocol "
        "carries none");
  }
  if (config.integrations.empty() && !config.events && !config.images && config.scalars.empty() &&
      config.stages.empty()) {
    throw InputError("there is nothing to compute: give integrations, events, images or scalars, or stages");
  }
}

}  // namespace scatterd
