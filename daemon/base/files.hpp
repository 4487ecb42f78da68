#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Throws InputError naming the file if it cannot be read or holds more than `limit` bytes.
std::vector<std::uint8_t> read_file(const std::filesystem::path& path, std::size_t limit);

/// A text file as people save it (UTF-8, UTF-16 or Windows-1252, with or without a BOM; any line ending)
/// as UTF-8 with LF. Throws InputError; the limit is 16 MiB.
std::string read_text_file(const std::filesystem::path& path);

/// The same for the content of a file. `name` stands for it in errors.
std::string clean_text(const std::string& stored, std::string_view name);

inline constexpr std::size_t max_text_bytes = std::size_t{16} << 20;

void make_folder_for(const std::filesystem::path& file);

/// Throws InputError if `path` exists.
void check_is_free(const std::filesystem::path& path);

/// Replaces a file's content, whole or not at all; the former stays as FILE.previous. Throws.
void replace_file(const std::filesystem::path& path, Bytes content);

/// Makes the folder if need be. Throws InputError if the file exists or cannot be written.
void write_new_file(const std::filesystem::path& path, Bytes content);

}  // namespace scatterd
