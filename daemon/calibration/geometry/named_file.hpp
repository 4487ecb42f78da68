#pragma once

#include <filesystem>
#include <optional>

namespace scatterd {

/// Resolves a path found in a file that lies in `folder`. Calibrations are copied between machines, so if the
/// path does not exist, a file with the same base name in `folder` is used, with a warning.
std::optional<std::filesystem::path> find_named_file(std::string_view name,
                                                     const std::filesystem::path& folder);

/// Like `find_named_file`, but throws InputError if there is no file. `what` describes it in the message.
std::filesystem::path named_file(std::string_view what, std::string_view name,
                                 const std::filesystem::path& folder);

}  // namespace scatterd
