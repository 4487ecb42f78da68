// What a result file says of where it came from. Every function needs h5::lock() held.
#pragma once

#include "daemon/formats/hdf5/node.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The energy of a photon whose wavelength is given in metres.
inline double kev_of(double wavelength) {
  return 12.398419843320026e-10 / wavelength;
}

/// Marks a file as written by scatterd, and makes an empty /entry.
Node make_bare_entry(const Node& root);

/// Makes /entry with what is known when the series opens.
Node make_entry(hid_t file, const Config& config, const Series& series);

/// Adds what is known at the first done frame.
void record_description(const Node& entry, const ReductionInfo& description, Dtype dtype);

/// Makes an NXprocess group that names this program.
Node make_process(const Node& parent, const std::string& name);

void record_end_time(const Node& entry);

/// Replaces /entry/meta. The file must not be in SWMR mode.
void replace_meta(hid_t file, const std::string& meta);

}  // namespace scatterd
