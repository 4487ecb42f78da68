#include "tools/scatter/analyze/analysis_config.hpp"

#include <set>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/stages/analysis.hpp"
#include "daemon/stages/background/stored_background.hpp"
#include "daemon/stages/curve_batch.hpp"
#include "proto/json.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The keys of an integration, and of the config, that come from the analysis' config.
constexpr std::array integration_keys{"background", "windows", "fits", "phases", "phase_range", "average"};
constexpr std::array config_keys{"device", "limits", "values", "scan", "tomography"};
/// The keys of the file's config that still describe the output.
constexpr std::array kept_keys{"name", "source", "geometry", "corrections"};

template <std::size_t Size>
void copy_keys(const std::array<const char*, Size>& keys, const Json& from, Json& to) {
  for (const char* key : keys) {
    to.erase(key);
    if (from.contains(key)) to[key] = from[key];
  }
}

IntegrationConfig joined(const IntegrationConfig& given, const Json& given_json, const StoredSeries& stored) {
  IntegrationConfig integration = stored.axes(given.name).config;
  const std::string name = quoted_text(given.name);
  if ((given_json.contains("unit") && given.binning.unit != integration.binning.unit) ||
      (given_json.contains("bins") && given.binning.bins != integration.binning.bins)) {
    throw InputError(
        "its curves of {} have {} bins of {}, and the config asks for others, which only scatter reduce can "
        "make",
        name, integration.binning.bins, integration.binning.unit);
  }
  const std::vector<std::string>& arrays = stored.arrays.at(given.name);
  const auto has = [&](const char* array) { return std::ranges::count(arrays, array) > 0; };
  if (integration.errors != ErrorModel::none && !has("sigma")) {
    log_warning("the file has no errors of {}, so all its bins weigh the same", name);
    integration.errors = ErrorModel::none;
  }
  const bool has_sums = has("sum_signal") && has("sum_normalization") &&
                        (has("sum_variance") || integration.errors == ErrorModel::none);
  if (given.average && (!has_sums || integration.write.every != 1))
    throw InputError("an average of {} needs the sums of every frame, which the config's write left out",
                     name);
  if (!has_sums && integration.binning.split != Split::no && !(given.fits.empty() && given.phases.empty()))
    log_warning(
        "the file has no sums of {}, so the fits cannot tell how its bins share pixels, and their errors are "
        "too small",
        name);
  integration.write.arrays = arrays;
  integration.background = given.background;
  integration.windows = given.windows;
  integration.fits = given.fits;
  integration.phases = given.phases;
  integration.phase_range = given.phase_range;
  integration.average = given.average;
  return integration;
}

}  // namespace

Config config_for_stored(const Config& given, const StoredSeries& stored) {
  if (given.integrations.empty())
    throw InputError("the config has no integrations, and only their curves can be analysed");
  Config config{.name = stored.config.name,
                .device = given.device,
                .corrections = stored.config.corrections,
                .values = given.values,
                .limits = given.limits,
                .source = stored.config.source,
                .scan = given.scan,
                .tomography = given.tomography};
  config.corrections.least_monitor = given.corrections.least_monitor;
  const Json given_json = Json::parse(given.json), stored_json = Json::parse(stored.config.json);
  Json json = Json::object();
  copy_keys(kept_keys, stored_json, json);
  copy_keys(config_keys, given_json, json);
  for (const Json& wanted : given_json.at("integrations")) {
    config.integrations.push_back(joined(given.integrations.at(config.integrations.size()), wanted, stored));
    for (Json integration : stored_json.at("integrations")) {
      if (integration.at("name") != wanted.at("name")) continue;
      copy_keys(integration_keys, wanted, integration);
      json["integrations"].push_back(integration);
    }
  }
  config.json = json.dump(2);
  validate(config);
  return config;
}

std::vector<std::string> keep_stored_values(Config& config, const StoredSeries& stored) {
  std::set<std::string> of_curves;
  for (const IntegrationConfig& integration : stored.config.integrations) {
    for (const Column& column : curve_values_of(stored.config, integration)) of_curves.insert(column.name);
  }
  const std::vector<std::string> known = config.value_names();
  std::vector<std::string> left_out;
  for (const std::string& name : stored.value_names) {
    if (std::ranges::count(known, name) == 0)
      (of_curves.contains(name) ? left_out : config.values).push_back(name);
  }
  return left_out;
}

std::shared_ptr<const StoredBackground> recorded_background(hid_t file, const PatternAxes& axes) {
  const std::string group = subtracted_group(axes.config.name) + "/background/";
  if (!h5in::has_dataset(file, "/entry/" + group + "intensity")) return nullptr;
  const auto background = std::make_shared<StoredBackground>(StoredBackground{
      "that the file recorded", axes, entry_numbers<double>(file, group + "intensity", axes.bins()),
      entry_numbers<double>(file, group + "variance", axes.bins()), 1});
  return background->intensity.size() == axes.bins() && background->variance.size() == axes.bins()
             ? background
             : nullptr;
}

}  // namespace scatterd
