// A result file is written under another name, and gets its own when it is closed.
#pragma once

#include <filesystem>

namespace scatterd {

/// Gives the absolute path of an output. Throws InputError if it is a folder.
std::filesystem::path absolute_output(const std::filesystem::path& given);

/// Throws InputError if the output exists and may not be replaced.
void check_is_free(const std::filesystem::path& output, bool may_replace);

/// Renames the closed file to `output` or, if that is taken and may not be replaced, to a free name beside
/// it.
std::filesystem::path give_name(const std::filesystem::path& closed, const std::filesystem::path& output,
                                bool replaces);

}  // namespace scatterd
