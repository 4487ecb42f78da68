#include "tools/scatter/export/curve_axis.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <set>

#include "daemon/base/log.hpp"
#include "daemon/calibration/geometry/units.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "proto/text.hpp"
#include "scatterd/binning.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

struct Anode {
  std::string_view element;
  double alpha1, alpha2;
};

/// These are the wavelengths in ångströms of the International Tables, volume C, table 4.2.2.1.
constexpr auto anodes = std::to_array<Anode>({{"cr", 2.289726, 2.293651},
                                              {"fe", 1.936041, 1.939973},
                                              {"co", 1.788996, 1.792835},
                                              {"cu", 1.5405929, 1.5444274},
                                              {"mo", 0.70931715, 0.713607},
                                              {"ag", 0.55942178, 0.5638131}});

std::optional<double> metres(std::optional<double> angstroms) {
  return angstroms ? std::optional(*angstroms * 1e-10) : std::nullopt;
}

/// A reload can change the wavelength in mid-series. The log of revisions has each geometry as a PONI file.
bool has_several_wavelengths(hid_t file) {
  if (!h5in::has_dataset(file, "/entry/process/revisions")) return false;
  const auto bytes = entry_numbers<std::uint8_t>(file, "process/revisions");
  const std::string log(bytes.begin(), bytes.end());
  constexpr std::string_view key = "\\nWavelength: ";
  std::set<double> found;
  for (std::size_t at = log.find(key); at != std::string::npos; at = log.find(key, at + 1))
    found.insert(std::strtod(&log[at + key.size()], nullptr));
  return found.size() > 1;
}

}  // namespace

bool is_angle(std::string_view unit) {
  return unit.starts_with("2th_");
}

bool is_q(std::string_view unit) {
  return unit.starts_with("q_");
}

CurveAxis make_axis(const StoredCurves& stored, const std::string& unit,
                    std::optional<double> other_angstroms, bool rising) {
  const std::optional<double> own = stored.angstroms();
  CurveAxis axis{.unit = unit.empty() ? stored.unit() : unit,
                 .positions = stored.radial(),
                 .angstroms = other_angstroms ? other_angstroms : own};
  if (other_angstroms) {
    convert_unit(axis.positions, stored.unit(), "q_nm^-1", metres(own));
    convert_unit(axis.positions, "q_nm^-1", axis.unit, metres(other_angstroms));
  } else if (!unit.empty()) {
    convert_unit(axis.positions, stored.unit(), unit, metres(own));
  }
  if (is_angle(stored.unit()) && (other_angstroms || !is_angle(axis.unit)) &&
      has_several_wavelengths(stored.file())) {
    log_warning("the wavelength changed in this series, and all angles are converted with the first frame's");
  }

  if (axis.angstroms) axis.wavelength_note = fmt::format("Wavelength: {:.9g} angstrom", *axis.angstroms);
  if (other_angstroms)
    axis.wavelength_note += own ? fmt::format(", converted from {:.9g} angstrom", *own) : ", as given";

  for (std::size_t bin = 0; bin < axis.positions.size(); ++bin) {
    if (std::isfinite(axis.positions[bin])) axis.bins.push_back(bin);
  }
  if (axis.bins.empty()) throw InputError("no bin has a position in {} at this wavelength", axis.unit);
  if (const std::size_t lost = axis.positions.size() - axis.bins.size(); lost > 0)
    log_warning("{} of the bins have no position in {}, and are left out", lost, axis.unit);
  if (rising) std::ranges::stable_sort(axis.bins, {}, [&](std::size_t bin) { return axis.positions[bin]; });
  return axis;
}

double angstroms_of(const std::string& text) {
  std::string word = lowercase(trimmed(text));
  double number = 0;
  const auto [stop, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error == std::errc() && stop == word.data() + word.size() && number >= 0.01 && number <= 1000)
    return number;

  std::erase_if(word, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  for (const Anode& anode : anodes) {
    for (const char* alpha : {"ka", "kalpha", "kα"}) {
      const std::string line = std::string(anode.element) + alpha;
      if (word == line) return (2 * anode.alpha1 + anode.alpha2) / 3;
      if (word == line + "1") return anode.alpha1;
    }
  }
  throw InputError(
      "--wavelength is {}; give ångströms from 0.01 to 1000, or a line such as CuKa or CuKa1 of Cr, Fe, Co, "
      "Cu, "
      "Mo or Ag",
      quoted_text(text));
}

}  // namespace scatterd
