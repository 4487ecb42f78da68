// Opens a result file, and reads its single datasets. Every function needs h5::lock() held.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "daemon/formats/hdf5/node.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

inline constexpr std::uint64_t max_rows = (std::uint64_t{1} << 31) - 1;

/// The root's `format_version`. It rises only when a path in the file changes its meaning or goes away.
inline constexpr std::int64_t result_format_version = 1;

/// Reads a whole dataset into the memory that `room(count)` returns. Prefer `entry_numbers`.
void read_all(hid_t file, const std::string& path, std::uint64_t most, hid_t type,
              const std::function<void*(std::size_t)>& room);

/// Throws InputError for a result file in a later format, which must not pass for another program's file.
bool is_result(hid_t file);

/// The files of `scatter correlate` have no ledger.
enum class LedgerIs : std::uint8_t { required, optional };

/// Throws InputError unless `file` is a result file in a format that this release knows.
void check_is_result(hid_t file, const std::string& name, LedgerIs ledger = LedgerIs::required);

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

std::vector<FrameState> read_states(hid_t file);

/// Reads `count` rows from `first` of a dataset in /entry whose rows have `row_size` numbers. Throws
/// InputError if it has other rows, or too few.
void read_rows(hid_t file, const std::string& path, std::uint64_t first, std::uint64_t count,
               std::uint64_t row_size, hid_t type, void* numbers);

template <class T>
std::vector<T> entry_rows(hid_t file, const std::string& path, std::uint64_t first, std::uint64_t count,
                          std::uint64_t row_size = 1) {
  std::vector<T> numbers(count * row_size);
  read_rows(file, path, first, count, row_size, hdf5_type<T>(), numbers.data());
  return numbers;
}

}  // namespace scatterd
