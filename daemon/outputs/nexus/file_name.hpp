// Where a series' file goes. The names come from senders, so none of them is trusted.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace scatterd {

/// Gives a file name, without extension, that is close to `text` and harmless in any folder or shell listing.
std::string safe_stem(std::string_view text);

/// Resolves `requested` (a `meta.file`) inside `directory`, which must be canonical, and creates its folders.
/// If it ends with a slash, the file is named after `series`. Throws InputError if it cannot be used, above
/// all if it would leave `directory`, by `..` or by a symbolic link.
std::filesystem::path requested_path(const std::filesystem::path& directory, const std::string& requested,
                                     std::string_view series);

/// Turns "scan.h5" into "scan.SHARD.h5". Returns `path` unchanged if `shard` is empty.
std::filesystem::path shard_path(const std::filesystem::path& path, std::string_view shard);

/// Finds a free path, `wanted` or else STEM_0001.EXT and so on, calls `take` with it, and returns it. `take`
/// must create the file exclusively, and return false if it exists by then; the search is then repeated. If
/// the numbers in use have gaps, the one chosen may not be the lowest free one.
std::filesystem::path take_free_path(const std::filesystem::path& wanted,
                                     const std::function<bool(const std::filesystem::path&)>& take);

}  // namespace scatterd
