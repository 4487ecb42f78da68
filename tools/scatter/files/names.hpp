// The names of the files of a series: finding them, their order, and their numbers.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace scatterd {

/// Runs of digits compare as numbers, so that "a_9" comes before "a_10", and "a_0.15" before "a_0.2".
bool naturally_before(std::string_view a, std::string_view b);

/// These go by the extension, and are false for a hidden file.
bool is_image_name(std::string_view name);
bool is_hdf5_name(std::string_view name);

struct ListedFile {
  std::string location;  ///< The argument for `open_stack`.
  bool named = true;     ///< The user named it; it was not found in a folder or by a pattern.
};

/// Returns the files that `arguments` stand for, in natural order. Each argument is a file, a folder or a
/// shell pattern, and may end in `::/dataset`. Throws InputError for one that gives no file.
std::vector<ListedFile> list_files(const std::vector<std::string>& arguments);

/// Returns each file's number if the locations, which must be in natural order, differ only in one number
/// in the file's name. A number with decimals, or with a letter after it as in "300K", is a quantity and does
/// not count.
std::optional<std::vector<std::uint64_t>> sequence_numbers(const std::vector<std::string>& locations);

/// The parts of a file name: "scan_00012.cbf" is {"scan_", 12, ".cbf"}.
struct NumberedName {
  std::string prefix;
  std::optional<std::uint64_t> number;  ///< The digits that end the name before its extensions.
  std::string extensions;
};
NumberedName split_name(std::string_view name);

/// Returns "scan" for scan_00012.cbf and scan_master.h5, or the folder's name if the file has only a number.
std::string series_name_for(const std::filesystem::path& file);

/// Returns "SERIES_00017.cbf". Throws InputError if the series' name would lead into another folder.
std::string numbered_cbf_name(const std::string& series, std::uint64_t id);

}  // namespace scatterd
