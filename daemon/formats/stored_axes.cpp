#include "daemon/formats/stored_axes.hpp"

#include <fmt/format.h>

#include <cmath>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stored_fibre.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::uint64_t most_bins = 1'000'000;

bool are_alike(const std::vector<double>& one, const std::vector<double>& other) {
  if (one.size() != other.size() || one.empty()) return one.size() == other.size();
  const double tolerance = 1e-3 * std::abs(one.back() - one.front()) / static_cast<double>(one.size());
  return std::ranges::equal(one, other, [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

std::string described(const std::vector<double>& axis, const std::string& unit) {
  return axis.empty()
             ? "none"
             : fmt::format("{} from {:.7g} to {:.7g} {}", axis.size(), axis.front(), axis.back(), unit);
}

}  // namespace

PatternAxes stored_axes(hid_t file, const std::string& integration) {
  for (const char* group : {"data", "series_average", "average"}) {
    const std::string path = fmt::format("{}/{}/", integration, group);
    if (!h5in::has_dataset(file, "/entry/" + path + "radial_axis")) continue;
    PatternAxes axes{.config = {.name = integration},
                     .radial = entry_numbers<double>(file, path + "radial_axis", most_bins)};
    read_fibre_settings(file, integration, axes.config.binning);
    const std::string second = path + second_name(axes.config.binning) + "_axis";
    if (h5in::has_dataset(file, "/entry/" + second))
      axes.azimuthal = entry_numbers<double>(file, second, most_bins);
    axes.config.binning.unit = entry_text(file, integration + "/reduction/input/unit");
    const auto* model =
        std::ranges::find(error_model_names, entry_text(file, integration + "/reduction/input/errors"));
    if (axes.radial.empty() || model == error_model_names.end())
      throw InputError("its integration {} is damaged", quoted_text(integration));
    axes.config.errors = static_cast<ErrorModel>(model - error_model_names.begin());
    return axes;
  }
  throw InputError("it has no curves of the integration {}; its integrations are: {}",
                   quoted_text(integration), fmt::join(integrations_in(file), ", "));
}

std::string axes_difference(const PatternAxes& one, const PatternAxes& other) {
  if (one.unit() != other.unit() || !are_alike(one.radial, other.radial))
    return fmt::format("its bins are {}, not {}", described(one.radial, one.unit()),
                       described(other.radial, other.unit()));
  const Binning &own = one.config.binning, &wanted = other.config.binning;
  if (cut_of(own) != cut_of(wanted)) return fmt::format("it has {}, not {}", cut_of(own), cut_of(wanted));
  if ((own.second_axis || wanted.second_axis) &&
      (second_unit(own) != second_unit(wanted) || !are_alike(one.azimuthal, other.azimuthal)))
    return fmt::format("its rows are {}, not {}", described(one.azimuthal, second_unit(own)),
                       described(other.azimuthal, second_unit(wanted)));
  if (!are_alike(one.azimuthal, other.azimuthal))
    return fmt::format("its sectors are {}, not {}", described(one.azimuthal, "degrees"),
                       described(other.azimuthal, "degrees"));
  return "";
}

std::optional<double> stored_wavelength(hid_t file, const std::string& integration) {
  const std::optional<double> angstroms =
      known_number(file, integration + "/instrument/monochromator/wavelength");
  return angstroms ? std::optional(*angstroms / 1e10) : std::nullopt;
}

}  // namespace scatterd
