#pragma once

#include "scatterd/profile.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The sink that writes an HDF5 file for each series into `config.write`, and sets `Series::file`.
/// For a daemon it first recovers the files that were left open there.
/// Throws InputError if the folder cannot be made or written.
std::unique_ptr<ResultSink> make_writer(const Config& config, Profile& profile);

}  // namespace scatterd
