#include "tools/scatter/analyze/stored_series.hpp"

#include <fmt/format.h>

#include <cmath>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stored_axes.hpp"
#include "daemon/formats/stored_fibre.hpp"
#include "proto/dectris/dates.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

void read_description(hid_t file, ReductionInfo& description) {
  const std::vector<std::uint32_t> shape = entry_numbers<std::uint32_t>(file, "process/frame_shape", 2);
  description.shape = {shape.at(0), shape.at(1)};
  description.poni_text = entry_text(file, "process/poni");
  for (const std::string& role : h5in::names_in(file, "/entry/process/checksums"))
    description.checksums[role] = entry_text(file, "process/checksums/" + role);
}

/// An array that is not stored stays 0, but for `count`: a bin then counts as filled unless it has the
/// `empty` value.
void read_arrays(hid_t file, const PatternAxes& axes, const std::vector<std::string>& arrays,
                 const GroupResults& group, std::uint64_t first, std::size_t rows) {
  const std::size_t bins = axes.bins();
  const auto cell = [&](std::string_view array, std::size_t row) {
    return const_cast<float*>(group.column(array).cell<float>(row).data());
  };
  for (const std::string& array : arrays) {
    const std::string path =
        fmt::format("{}/data/{}", axes.config.name,
                    std::ranges::find(pattern_arrays, array, &PatternArray::published)->stored);
    const std::vector<float> numbers = entry_rows<float>(file, path, first, rows, bins);
    for (std::size_t row = 0; row < rows; ++row) std::copy_n(&numbers[row * bins], bins, cell(array, row));
  }
  for (std::size_t row = 0; row < rows && std::ranges::count(arrays, "count") == 0; ++row) {
    std::transform(cell("intensity", row), cell("intensity", row) + bins, cell("count", row),
                   [empty = static_cast<float>(axes.config.empty)](float intensity) {
                     return intensity == empty ? 0.0F : 1.0F;
                   });
  }
}

}  // namespace

StoredSeries::StoredSeries(hid_t file)
    : title(entry_text(file, "title")),
      meta(entry_text(file, "meta")),
      start_time(parse_date(entry_text(file, "start_time")).value_or(0)) {
  read_states(file);  // This refuses a stack.
  if (!h5in::has_dataset(file, "/entry/process/frame_shape"))
    throw InputError("it has no frame that is done");
  config = parse_config(entry_text(file, "process/config"), "/");
  dtype = dtype_named(entry_text(file, "process/frame_dtype"));
  read_description(file, description);
  for (const IntegrationConfig& integration : config.integrations) {
    if (!h5in::has_dataset(file, "/entry/" + integration.name + "/data/I")) continue;
    description.patterns.emplace_back(stored_axes(file, integration.name)).config = integration;
    read_fibre_settings(file, integration.name, description.patterns.back().config.binning);
    description.wavelength = stored_wavelength(file, integration.name);
    for (const PatternArray& array : std::span(pattern_arrays).first(arrays_of(integration))) {
      if (h5in::has_dataset(file, fmt::format("/entry/{}/data/{}", integration.name, array.stored)))
        arrays[integration.name].emplace_back(array.published);
    }
  }
  value_names = h5in::names_in(file, "/entry/values");
  std::erase_if(value_names, [](const std::string& name) { return name == "time" || name == "monitor"; });
}

const PatternAxes& StoredSeries::axes(const std::string& integration) const {
  std::vector<std::string> names;
  for (const PatternAxes& one : description.patterns) {
    if (one.config.name == integration) return one;
    names.push_back(one.config.name);
  }
  throw InputError("it has no intensities of the integration {} for each frame; it has those of: {}",
                   quoted_text(integration), fmt::join(names, ", "));
}

SeriesResults read_results(hid_t file, const StoredSeries& stored, SeriesResults empty, std::uint64_t first,
                           std::span<const FrameState> states, std::uint64_t id) {
  SeriesResults results = std::move(empty);
  const std::size_t rows = states.size();
  const auto memory = std::make_shared<std::vector<std::vector<double>>>();
  results.memory = memory;
  const Dtype dtype = results.description->columns.begin()->first;
  for (const ColumnGroup& group : results.description->columns.at(dtype)) {
    const std::vector<double>& records =
        memory->emplace_back(rows * group.record_bytes() / sizeof(double) + 1);
    results.groups.push_back({&group, reinterpret_cast<const std::uint8_t*>(records.data())});
    if (group.topic == Topic::pattern)
      read_arrays(file, stored.axes(group.name), stored.arrays.at(group.name), results.groups.back(), first,
                  rows);
  }
  const auto values_of = [&](const std::string& name) {
    const bool is_stored =
        name == "time" || name == "monitor" || std::ranges::count(stored.value_names, name) > 0;
    return is_stored ? entry_rows<double>(file, "values/" + name, first, rows) : std::vector(rows, no_value);
  };
  const std::vector<double> times = values_of("time"), monitors = values_of("monitor");
  const std::vector<std::uint8_t> bad_monitors =
      entry_rows<std::uint8_t>(file, "ledger/bad_monitor", first, rows);
  for (std::size_t row = 0; row < rows; ++row) {
    ReducedFrame& result = results.frames.emplace_back(
        ReducedFrame{.state = states[row], .row = row, .bad_monitor = bad_monitors[row] != 0});
    result.frame.id = id + row;
    result.frame.format = {stored.description.shape, dtype};
    result.frame.time = times[row];
    result.frame.monitor = monitors[row];
  }
  for (const std::string& name : results.series->config->values) {
    const std::vector<double> values = values_of(name);
    for (std::size_t row = 0; row < rows; ++row) results.frames[row].frame.values.push_back(values[row]);
  }
  std::erase_if(results.frames,
                [](const ReducedFrame& result) { return result.state == FrameState::missing; });
  return results;
}

}  // namespace scatterd
