// Reads the layout of a result file. Every function needs h5::lock() held.
#pragma once

#include <filesystem>
#include <functional>

#include "daemon/formats/hdf5/node.hpp"
#include "daemon/outputs/verdict.hpp"

namespace scatterd {

inline constexpr std::uint64_t max_rows = (std::uint64_t{1} << 31) - 1;

/// Reads a whole dataset into the memory that `room(count)` returns. Prefer `entry_numbers`.
void read_all(hid_t file, const std::string& path, std::uint64_t most, hid_t type,
              const std::function<void*(std::size_t)>& room);

bool is_result(hid_t file);

/// Throws InputError unless `file` is a result file in a format that this release knows.
void check_is_result(hid_t file, const std::string& name);

/// Opens a result file for reading. Throws InputError, naming it, if it is none, or if it is a merged file
/// that lacks a part.
h5::Handle open_result(const std::filesystem::path& path);

/// Gives the text at a path in /entry, or an empty one if there is none.
std::string entry_text(hid_t file, const std::string& path);

/// Gives the number at a path in /entry, unless it is absent or NaN.
std::optional<double> known_number(hid_t file, const std::string& path);

/// Gives all the numbers at a path in /entry. Throws InputError if they are more than `most`.
template <class T>
std::vector<T> entry_numbers(hid_t file, const std::string& path, std::uint64_t most = max_rows) {
  std::vector<T> values;
  read_all(file, path, most, hdf5_type<T>(), [&](std::size_t count) {
    values.resize(count);
    return values.data();
  });
  return values;
}

/// Gives the names of the integrations.
std::vector<std::string> integrations_in(hid_t file);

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

std::vector<FrameState> read_states(hid_t file);

/// Gives the totals that follow from the rows alone.
Totals totals_of(const std::vector<FrameState>& states);

/// Gives the verdict that follows from the rows alone. `flags_at` gives a flag for each row from a path in
/// /entry, or none if there is no such dataset.
Verdict verdict_of_rows(const std::vector<FrameState>& states,
                        const std::function<std::vector<std::uint8_t>(const std::string&)>& flags_at);

}  // namespace scatterd
