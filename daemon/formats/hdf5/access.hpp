// Reading HDF5 files that others wrote. Hold h5::lock() around each of these.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd::h5in {

using Sizes = std::vector<std::uint64_t>;

/// Opens a file for reading, even while a SWMR writer has it open.
h5::Handle open_file(const std::filesystem::path& path, hid_t access = H5P_DEFAULT);

/// Whether `open_file` failed on a file that a writer has marked as open and has not opened to readers.
bool is_barred_by_writer(const h5::Error& error);

/// Whether `path` leads to a dataset, through links of any kind. Throws h5::Error for one that is too new to
/// be read, since that must not pass for absent.
bool has_dataset(hid_t place, const std::string& path);

h5::Handle open_dataset(hid_t place, const std::string& path);

/// The names in a group, in the order of the alphabet; none if there is no such group.
std::vector<std::string> names_in(hid_t place, const std::string& group);

Sizes sizes_of(hid_t dataset);

/// Gives the file that holds an object. Behind an external link, this is not the file that was opened.
std::filesystem::path file_holding(hid_t object);

/// Gives the path of a file that `referrer` names. It is looked for beside `referrer`, so that the two can be
/// moved together.
std::filesystem::path resolved(const std::filesystem::path& referrer, const std::filesystem::path& name);

/// The file that an external link points to; nothing for any other link.
std::optional<std::filesystem::path> external_file(hid_t file, const std::string& link);

/// The name of a source's file or dataset in a virtual dataset's mapping.
struct SourceName {
  std::string text;
  bool is_pattern = false;  ///< It has a "%b", for which HDF5 puts the number of each block.
};

/// These take a virtual dataset's creation properties. HDF5 stores a "%" as "%%", which they undo.
SourceName source_file_name(hid_t creation, std::size_t mapping);
SourceName source_dataset_name(hid_t creation, std::size_t mapping);

/// The value of a dataset that holds one number or boolean.
std::optional<double> number_at(hid_t place, const std::string& path);

/// The strings of a dataset, or of any object's attribute; none if that is absent or holds something else.
std::vector<std::string> texts_at(hid_t place, const std::string& path, const char* attribute = nullptr);

/// Gives the text of an HDF5 call that takes a buffer and its size, and returns the length.
template <class Get>
std::string text_from(Get get) {
  std::string text(h5::check(get(nullptr, 0), "read a name"), '\0');
  get(text.data(), text.size() + 1);
  return text;
}

}  // namespace scatterd::h5in
