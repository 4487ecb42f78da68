#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Throws InputError naming the file if it cannot be read or holds more than `limit` bytes.
std::vector<std::uint8_t> read_file(const std::filesystem::path& path, std::size_t limit);

/// Reads a text file (UTF-8 or UTF-16, with or without a BOM, UTF-32 or Windows-1252; any line ending) as
/// UTF-8 with LF. Throws InputError for a binary file or one larger than `max_text_bytes`.
std::string read_text_file(const std::filesystem::path& path);

/// Converts the content of a file as `read_text_file` does. Errors call it `name`.
std::string clean_text(const std::string& stored, std::string_view name);

inline constexpr std::size_t max_text_bytes = std::size_t{16} << 20;

void make_folder_for(const std::filesystem::path& file);

/// Throws InputError if `path` exists.
void check_is_free(const std::filesystem::path& path);

/// Replaces a file's content atomically, and keeps the old content as FILE.previous. Throws if it cannot.
void replace_file(const std::filesystem::path& path, Bytes content);

/// These make the folder if need be, and the file appears whole or not at all. They throw InputError if it
/// cannot be written, and the first also if it exists.
void write_new_file(const std::filesystem::path& path, Bytes content);
void write_file(const std::filesystem::path& path, Bytes content);

}  // namespace scatterd
