#include "tools/scatter/export/g2.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "daemon/base/files.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t most_numbers = std::uint64_t{1} << 28;

struct StoredG2 {
  std::string series;
  std::size_t regions = 0;
  std::vector<std::uint64_t> lags;
  std::vector<double> g2, errors;  ///< These are [lag, region].
  std::vector<double> seconds;     ///< This is empty if the time between frames is not known.
  std::vector<double> positions;   ///< This is empty if the regions have no q.
  std::string quantity, units;     ///< These describe the positions.
  std::map<std::string, std::vector<double>> fits;

  bool has(std::size_t lag, std::size_t region) const { return !std::isnan(g2[lag * regions + region]); }

  /// These two give the start of a CSV file's header, and of a region's lines.
  std::string region_headings() const {
    return positions.empty() ? "region" : "region," + csv_cell(fmt::format("{} ({})", quantity, units));
  }
  std::string region_cells(std::size_t region) const {
    return fmt::to_string(region + 1) + (positions.empty() ? "" : ',' + csv_number(positions[region]));
  }
};

h5::Handle open_g2(const fs::path& path) {
  h5::Handle file;
  try {
    file = h5in::open_file(path);
  } catch (const h5::Error& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
  if (!h5in::has_dataset(file, "/entry/xpcs/data/g2"))
    throw InputError("{} holds no g2; the config's `xpcs` gives one, and so does `scatter correlate`",
                     path.string());
  return file;
}

StoredG2 read_g2(const fs::path& path) {
  const auto held = h5::lock();
  const h5::Handle file = open_g2(path);
  const auto numbers = [&](const std::string& place) {
    return h5in::has_dataset(file, "/entry/xpcs/" + place)
               ? entry_numbers<double>(file, "xpcs/" + place, most_numbers)
               : std::vector<double>();
  };
  const std::string q_list = "instrument/masks/dynamic_q_list";
  StoredG2 stored{.series = entry_text(file, "title"),
                  .lags = entry_numbers<std::uint64_t>(file, "xpcs/data/delay_difference", most_numbers),
                  .g2 = numbers("data/g2"),
                  .errors = numbers("data/g2_derr"),
                  .seconds = numbers("data/delay_time"),
                  .positions = numbers(q_list)};
  if (std::ranges::all_of(stored.g2, [](double value) { return std::isnan(value); }))
    throw InputError("the g2 of {} has no numbers; the series has too few frames so far", path.string());
  stored.regions = h5in::sizes_of(h5in::open_dataset(file, "/entry/xpcs/data/g2")).at(1);
  if (stored.g2.size() != stored.lags.size() * stored.regions || stored.errors.size() != stored.g2.size() ||
      (!stored.seconds.empty() && stored.seconds.size() != stored.lags.size()) ||
      (!stored.positions.empty() && stored.positions.size() != stored.regions))
    throw InputError("the arrays in /entry/xpcs of {} differ in their sizes", path.string());

  for (const std::string& units : h5in::texts_at(file, "/entry/xpcs/" + q_list, "units"))
    stored.units = units;
  stored.quantity = stored.units == "1/nm" || stored.units == "1/angstrom" ? "q" : "position";

  for (const std::string& name : h5in::names_in(file, "/entry/xpcs/fit")) {
    const std::string place = "/entry/xpcs/fit/" + name;
    if (!h5in::has_dataset(file, place) || h5in::sizes_of(h5in::open_dataset(file, place)).size() != 1)
      continue;
    std::vector<double> fitted = numbers("fit/" + name);
    if (fitted.empty()) continue;  // Nothing has been fitted yet.
    if (fitted.size() != stored.regions)
      throw InputError("{} of {} has {} numbers for {} regions", quoted_text(place), path.string(),
                       fitted.size(), stored.regions);
    stored.fits[name] = std::move(fitted);
  }
  return stored;
}

void write_region(const fs::path& path, const StoredG2& stored, std::size_t region) {
  NewTextFile out(path);
  out.write_line(fmt::format("# g2 of the series {}, correlated by scatterd", quoted_text(stored.series)));
  out.write_line(fmt::format("# Region: {}", region + 1));
  if (!stored.positions.empty()) {
    out.write_line(fmt::format("# Unit of {}: {}", stored.quantity, quoted_text(stored.units)));
    out.write_line(fmt::format("# {} = {}", stored.quantity, stored.positions[region]));
  }
  for (const auto& [name, fitted] : stored.fits)
    out.write_line(fmt::format("# {} = {}", header_name(name), fitted[region]));
  out.write_line(stored.seconds.empty() ? "# lag_frames g2 error" : "# time_s g2 error");
  for (std::size_t lag = 0; lag < stored.lags.size(); ++lag) {
    if (!stored.has(lag, region)) continue;
    const std::size_t at = lag * stored.regions + region;
    const std::string x =
        stored.seconds.empty() ? fmt::to_string(stored.lags[lag]) : fmt::to_string(stored.seconds[lag]);
    out.write_line(fmt::format("{} {} {}", x, stored.g2[at], stored.errors[at]));
  }
  out.finish();
}

void write_all_regions(const fs::path& path, const StoredG2& stored) {
  NewTextFile out(path);
  out.write_line(fmt::format("{},lag_frames{},g2,error", stored.region_headings(),
                             stored.seconds.empty() ? "" : ",time_s"));
  for (std::size_t region = 0; region < stored.regions; ++region) {
    for (std::size_t lag = 0; lag < stored.lags.size(); ++lag) {
      if (!stored.has(lag, region)) continue;
      const std::size_t at = lag * stored.regions + region;
      out.write_line(fmt::format("{},{}{},{},{}", stored.region_cells(region), stored.lags[lag],
                                 stored.seconds.empty() ? "" : ',' + csv_number(stored.seconds[lag]),
                                 stored.g2[at], csv_number(stored.errors[at])));
    }
  }
  out.finish();
}

void write_fits(const fs::path& path, const StoredG2& stored) {
  NewTextFile out(path);
  std::string line = stored.region_headings();
  for (const auto& [name, fitted] : stored.fits) line += ',' + csv_cell(name);
  out.write_line(line);
  for (std::size_t region = 0; region < stored.regions; ++region) {
    line = stored.region_cells(region);
    for (const auto& [name, fitted] : stored.fits) line += ',' + csv_number(fitted[region]);
    out.write_line(line);
  }
  out.finish();
}

}  // namespace

std::string export_g2(const fs::path& path, const fs::path& folder, const TextExportOptions& common) {
  const StoredG2 stored = read_g2(path);
  const std::string stem = common.stem_for(path);
  std::map<std::size_t, fs::path> region_paths;
  for (std::size_t region = 0; region < stored.regions; ++region) {
    for (std::size_t lag = 0; lag < stored.lags.size() && !region_paths.contains(region); ++lag) {
      if (stored.has(lag, region))
        region_paths[region] = folder / fmt::format("{}_g2_{:03}.dat", stem, region + 1);
    }
  }
  const fs::path table = folder / (stem + "_g2.csv"), fits = folder / (stem + "_g2_fit.csv");
  for (const auto& [region, own] : region_paths) check_is_free(own);
  check_is_free(table);
  if (!stored.fits.empty()) check_is_free(fits);

  for (const auto& [region, own] : region_paths) write_region(own, stored, region);
  write_all_regions(table, stored);
  if (!stored.fits.empty()) write_fits(fits, stored);
  const std::size_t without = stored.regions - region_paths.size();
  return fmt::format("exported g2 of {} regions{}{}\nx is {}", region_paths.size(),
                     stored.fits.empty() ? "" : ", and their fits",
                     without == 0 ? "" : fmt::format("; {} more have none", without),
                     stored.seconds.empty() ? "the lag in frames" : "the time in seconds");
}

}  // namespace scatterd
