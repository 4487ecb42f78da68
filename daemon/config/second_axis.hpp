// What the two axes of a binning are. A cake's second axis is the azimuth. A map's is any unit, which is
// usually one of pyFAI's fibre units.
#pragma once

#include "scatterd/binning.hpp"

namespace scatterd {

/// Says whether a unit depends on how the sample lies, as qip_nm^-1 does. No such unit is a radial one.
/// Throws InputError for a unit that is not known.
bool is_fibre_unit(std::string_view unit);

inline bool has_fibre_axis(const Binning& binning) {
  return is_fibre_unit(binning.unit) || (binning.second_axis && is_fibre_unit(binning.second_axis->unit));
}

/// Gives the bins along the second axis of a cake or a map, or 0 for a curve.
inline std::uint32_t second_bins(const Binning& binning) {
  return binning.second_axis ? binning.second_axis->bins : binning.azimuth_bins;
}

/// Gives the name of that axis' array in messages. In a file, "_axis" follows it.
inline std::string second_name(const Binning& binning) {
  return binning.second_axis ? "second" : "azimuthal";
}

/// Gives pyFAI's name for the unit of a map's second axis. It is empty for a cake or a curve.
inline std::string second_unit(const Binning& binning) {
  return binning.second_axis && binning.second_axis->bins > 0 ? binning.second_axis->unit : "";
}

inline AxisLabel second_label(const Binning& binning) {
  return binning.second_axis ? label_of(binning.second_axis->unit) : AxisLabel{"azimuth", "degrees"};
}

}  // namespace scatterd
