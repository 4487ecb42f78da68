// How a result file records an integration's second axis and the sample's angles, in NAME/reduction/input.
#pragma once

#include "daemon/config/second_axis.hpp"
#include "daemon/formats/hdf5/node.hpp"

namespace scatterd {

void write_fibre_settings(const Node& input, const Binning& binning);

/// Sets the binning's `second_axis` and `grazing` as the file has them. It needs h5::lock() held.
void read_fibre_settings(hid_t file, const std::string& integration, Binning& binning);

/// Says whether a curve has only the pixels in a range of its second axis.
inline bool is_line_cut(const Binning& binning) {
  return binning.second_axis && binning.second_axis->bins == 0 && binning.second_axis->range;
}

/// Says which pixels that is: "a cut from 6.5 to 7.5 qip_nm^-1", or else "no cut".
std::string cut_of(const Binning& binning);

}  // namespace scatterd
