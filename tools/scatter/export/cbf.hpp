#pragma once

#include "scatterd/config.hpp"
#include "tools/scatter/files/file_series.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {

/// Writes each frame as FOLDER/NAME_00000.cbf, by its id; the device decodes and compresses them in batches.
/// Every frame is reported to `progress`, a corrupt one with its error. It stops early once the process is
/// `interrupted`. Throws InputError, having written nothing, if one of the names is taken.
void export_cbf(const FileSeries& files, const std::filesystem::path& folder, const std::string& name,
                const DeviceConfig& device, Progress& progress);

}  // namespace scatterd
