// Exports the events of a result file to a new HDF5 file. Its dataset `present` is 1 for each frame whose
// events were stored.
#pragma once

#include "tools/scatter/files/stored_events.hpp"

namespace scatterd {

/// Writes `events`, `times` and `offsets`, pixel by pixel, in dynamix's format. Throws InputError if that
/// would take more than `memory_mb`.
void export_pixel_lists(const StoredEvents& stored, const std::filesystem::path& path,
                        const DeviceConfig& device, std::uint64_t memory_mb);

/// Writes dense frames to /entry/data/data, with 0 for every pixel that was no event.
void export_dense(const StoredEvents& stored, const std::filesystem::path& path);

}  // namespace scatterd
