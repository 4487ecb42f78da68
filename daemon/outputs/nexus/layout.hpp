// Reading the layout of a result file back. These need h5::lock() held.
#pragma once

#include <functional>

#include "daemon/formats/hdf5/node.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

inline constexpr std::uint64_t max_rows = (std::uint64_t{1} << 31) - 1;

/// For `entry_numbers`: `room(count)` gives the memory.
void read_all(hid_t file, const std::string& path, std::uint64_t most, hid_t type,
              const std::function<void*(std::size_t)>& room);

/// Throws InputError unless `file` is a result file in a format that this release knows.
void check_is_result(hid_t file, const std::string& name);

/// The text at a path in /entry; empty if there is none.
std::string entry_text(hid_t file, const std::string& path);

/// The number at a path in /entry, unless it is absent or NaN.
std::optional<double> known_number(hid_t file, const std::string& path);

/// All the numbers at a path in /entry. Throws InputError if they are more than `most`.
template <class T>
std::vector<T> entry_numbers(hid_t file, const std::string& path, std::uint64_t most = max_rows) {
  std::vector<T> values;
  read_all(file, path, most, hdf5_type<T>(), [&](std::size_t count) {
    values.resize(count);
    return values.data();
  });
  return values;
}

/// The names of the integrations.
std::vector<std::string> integrations_in(hid_t file);

/// The absolute paths of the datasets that have a row for each frame.
std::vector<std::string> per_frame_paths(hid_t file);

std::vector<FrameState> read_states(hid_t file);

/// The totals that follow from the rows alone.
Totals totals_of(const std::vector<FrameState>& states);

}  // namespace scatterd
