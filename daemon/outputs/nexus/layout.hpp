// Reads the layout of a result file. Every function needs h5::lock() held.
#pragma once

#include <functional>

#include "daemon/formats/result_file.hpp"
#include "daemon/outputs/verdict.hpp"

namespace scatterd {

/// The names of a column group's datasets in a result file.
struct StoredGroup {
  std::string name;
  std::string path;  ///< This is relative to /entry.
  std::vector<std::string> fixed, ragged, axes;

  std::string path_of(const std::string& dataset) const { return "/entry/" + path + "/" + dataset; }
};

/// Lists the values, the integrations and every other column group. A group with ragged columns also has the
/// datasets `start` and `length`, which give each frame's place in the lists.
std::vector<StoredGroup> column_groups_in(hid_t file);

/// Gives the absolute paths of the datasets that have a row for each frame.
std::vector<std::string> per_frame_paths(hid_t file);

/// Says whether a file's series stopped short of its end. In a file that has no verdict, the reason tells.
bool ended_early(hid_t file);

/// Gives the totals that follow from the rows alone.
Totals totals_of(const std::vector<FrameState>& states);

/// Gives the verdict that follows from the rows alone. `flags_at` gives a flag for each row from a path in
/// /entry, or none if there is no such dataset.
Verdict verdict_of_rows(const std::vector<FrameState>& states,
                        const std::function<std::vector<std::uint8_t>(const std::string&)>& flags_at);

}  // namespace scatterd
