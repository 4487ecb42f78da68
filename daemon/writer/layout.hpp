// Reading the layout of a result file back. These need h5::lock() held.
#pragma once

#include "daemon/results/series.hpp"
#include "daemon/writer/node.hpp"

namespace scatterd {

/// Throws InputError unless `file` is a result file in a format that this release knows.
void check_is_result(hid_t file, const std::string& name);

/// The absolute paths of the datasets that have a row for each frame.
std::vector<std::string> per_frame_paths(hid_t file);

std::vector<FrameState> read_states(hid_t file);

/// The totals that follow from the rows alone.
Totals totals_of(const std::vector<FrameState>& states);

}  // namespace scatterd
