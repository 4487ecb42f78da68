#include "daemon/formats/stored_fibre.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/result_file.hpp"

namespace scatterd {

void write_fibre_settings(const Node& input, const Binning& binning) {
  if (const std::optional<SecondAxis>& second = binning.second_axis) {
    input.text("second_unit", second->unit);
    input.number("second_bins", second->bins);
    if (second->range) input.list("second_range", std::vector(second->range->begin(), second->range->end()));
  }
  if (const std::optional<Grazing>& grazing = binning.grazing) {
    input.number("incidence_deg", grazing->incidence_deg).attribute("units", "degrees");
    input.number("tilt_deg", grazing->tilt_deg).attribute("units", "degrees");
    input.number("sample_orientation", grazing->sample_orientation);
  }
}

void read_fibre_settings(hid_t file, const std::string& integration, Binning& binning) {
  const std::string input = integration + "/reduction/input/";
  const auto has = [&](const char* name) { return h5in::has_dataset(file, "/entry/" + input + name); };
  const auto number = [&](const char* name) { return known_number(file, input + name).value_or(0); };
  const auto count = [&](const char* name) {
    return static_cast<std::uint32_t>(std::clamp(number(name), 0.0, 1e9));
  };
  if (has("second_unit")) {
    SecondAxis second{entry_text(file, input + "second_unit"), count("second_bins")};
    if (has("second_range")) {
      const std::vector<double> range = entry_numbers<double>(file, input + "second_range", 2);
      if (range.size() == 2) second.range = {range[0], range[1]};
    }
    binning.second_axis = second;
  }
  if (has("incidence_deg"))
    binning.grazing = {number("incidence_deg"), number("tilt_deg"), count("sample_orientation")};
}

std::string cut_of(const Binning& binning) {
  if (!is_line_cut(binning)) return "no cut";
  const SecondAxis& second = binning.second_axis.value();
  return fmt::format("a cut from {} to {} {}", second.range.value()[0], second.range.value()[1], second.unit);
}

}  // namespace scatterd
