#pragma once

#include "scatterd/profile.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Makes the folder if need be. Throws InputError if it cannot be written.
void prepare_output_folder(const std::filesystem::path& directory);

/// Makes the sink that writes an HDF5 file for each series into the folder of that series' config, and sets
/// `Series::file`. If the config has inputs, as a daemon's does, it first recovers the files that were left
/// open there. Throws InputError if the folder cannot be made or written.
std::unique_ptr<ResultSink> make_writer(const Config& config, Profile& profile);

}  // namespace scatterd
