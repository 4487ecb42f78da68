// Where a series' file goes. The names come from senders, so none of them is trusted.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace scatterd {

/// A file name, without extension, that is close to `text` and harmless in any folder or shell listing.
std::string safe_stem(std::string_view text);

/// The path that `requested` (a `meta.file`) gives inside the canonical `directory`, folders made. If it ends
/// with a slash, the file is named after `series`. Throws InputError if it cannot be used, above all if it
/// would leave `directory`, by `..` or by a symbolic link.
std::filesystem::path requested_path(const std::filesystem::path& directory, const std::string& requested,
                                     std::string_view series);

/// "scan.h5" is "scan.SHARD.h5" for a shard, and stays as it is for none.
std::filesystem::path shard_path(const std::filesystem::path& path, std::string_view shard);

/// Calls `take` with `wanted`, or if that exists with a free STEM_0001.EXT, and returns that path. `take`
/// must create it exclusively, and return false if somebody else was quicker. The number is the next one
/// if those in use have no gaps.
std::filesystem::path take_free_path(const std::filesystem::path& wanted,
                                     const std::function<bool(const std::filesystem::path&)>& take);

/// Renames a file unless `to` exists; then it returns false. Throws std::system_error.
bool rename_exclusively(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace scatterd
