#pragma once

#include <filesystem>
#include <optional>

namespace scatterd {

/// The file that `name` means in a file kept in `folder`. Calibrations travel between machines, so if
/// there is none, a file of the same last name in `folder` is taken, with a warning.
std::optional<std::filesystem::path> find_named_file(std::string_view name,
                                                     const std::filesystem::path& folder);

/// The same, but throws InputError that calls the file `what`.
std::filesystem::path named_file(std::string_view what, std::string_view name,
                                 const std::filesystem::path& folder);

}  // namespace scatterd
