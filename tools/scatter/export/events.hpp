// The events of a result file in other forms, each a new HDF5 file. `present` in it marks the frames that
// have theirs.
#pragma once

#include "tools/scatter/correlate/stored_events.hpp"

namespace scatterd {

/// `events`, `times` and `offsets`, pixel by pixel, as dynamix has them. Throws InputError for a job over the
/// budget.
void export_pixel_lists(const StoredEvents& stored, const std::filesystem::path& path,
                        const DeviceConfig& device, std::uint64_t memory_mb);

/// /entry/data/data, with 0 for every pixel that was no event.
void export_dense(const StoredEvents& stored, const std::filesystem::path& path);

}  // namespace scatterd
