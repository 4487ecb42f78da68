#include "daemon/stages/scan/scan_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/base/numbers.hpp"
#include "daemon/config/second_axis.hpp"
#include "daemon/stages/scan/scan_grid.hpp"
#include "daemon/stages/tomography/reconstruction.hpp"
#include "daemon/stages/tomography/tomography_axes.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

void check_axis(const ScanAxisConfig& axis, std::string_view key, const std::vector<std::string>& names) {
  if (!axis.value.empty() && std::ranges::count(names, axis.value) == 0) {
    throw InputError("scan.{}.value is {}, which is none of the frames' values ({}); add it to \"values\"",
                     key, quoted_text(axis.value), fmt::join(names, ", "));
  }
  std::vector<double> sorted = axis.positions;
  if (sorted.empty() || !std::ranges::all_of(sorted, [](double position) { return std::isfinite(position); }))
    throw InputError("scan.{} needs at least one point, and each must be a finite number", key);
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    throw InputError("scan.{} has the position {} twice; list a line that is done again once", key, *twice);
}

void check_tomography(const Config& config, const TomographyConfig& tomography) {
  const auto integration =
      std::ranges::find(config.integrations, tomography.integration, &IntegrationConfig::name);
  if (integration == config.integrations.end())
    throw InputError("tomography.integration is {}, which is no integration",
                     quoted_text(tomography.integration));
  if (second_bins(integration->binning) > 0)
    throw InputError("tomography.integration must give a curve, but {} has two axes",
                     quoted_text(tomography.integration));
  const auto [positions, angles, key] = TomographyAxes(config);
  if (positions.size() < 3)
    throw InputError("tomography needs at least 3 points in its translation, which is scan.{}", key);
  const auto [low, high] = std::ranges::minmax(positions);
  if (tomography.center && !(*tomography.center >= low && *tomography.center <= high)) {
    throw InputError("tomography.center must be a position of scan.{}, from {} to {}, not {}", key, low, high,
                     *tomography.center);
  }
}

}  // namespace

void check_scan_rules(const Config& config) {
  if (!config.scan) throw InputError("tomography needs the key \"scan\"");
  if (!config.shard.empty())
    throw InputError("a scan cannot be split among shards; merge their files, and run scatter analyze");
  std::vector<std::string> names = config.value_names();
  names.insert(names.begin(), {"time", "monitor"});
  check_axis(config.scan->fast, "fast", names);
  check_axis(config.scan->slow, "slow", names);
  if (!config.scan->fast.value.empty() && config.scan->fast.value == config.scan->slow.value)
    throw InputError("scan.fast.value and scan.slow.value must differ");
  for (const char* taken : {"fast_axis", "slow_axis", "x_axis", "y_axis"}) {
    if (std::ranges::count(names, taken) > 0)
      throw InputError("no value of a scan can be named {}: its file uses that name", quoted_text(taken));
  }
  for (const IntegrationConfig& integration : config.integrations) {
    if (integration.name == "scan" || integration.name == "tomography")
      throw InputError("no integration of a scan can be named {}: its file uses that name",
                       quoted_text(integration.name));
  }
  if (config.tomography) check_tomography(config, *config.tomography);
}

void check_scan_memory(const Config& config, std::size_t bins) {
  const ScanConfig& scan = config.scan.value();
  const std::size_t points = scan.fast.positions.size(), lines = scan.slow.positions.size();
  // The maps of the values, the time and the monitor are there twice while they are being written.
  const std::size_t maps = config.value_names().size() + 2;
  const std::size_t for_maps = points * lines * (ScanGrid::bytes_per_cell + 2 * (maps + 2) * sizeof(double));
  const double for_slices = bins > 0 ? reconstruction_bytes(config, bins) : 0;
  const double needed = std::ceil((static_cast<double>(for_maps) + for_slices) / mebibyte);
  if (needed <= static_cast<double>(config.limits.memory_mb)) return;
  throw InputError(
      "the scan of {} x {} points needs {:.0f} MiB for {} maps{}, and limits.memory_mb is {}. Lower {}, or "
      "raise "
      "limits.memory_mb",
      lines, points, needed, maps, bins > 0 ? fmt::format(" and the slices of {} bins", bins) : "",
      config.limits.memory_mb,
      bins > 0 ? fmt::format("the bins of {} or the scan's points",
                             quoted_text(config.tomography.value().integration))
               : "the scan's points or the number of values");
}

}  // namespace scatterd
