// A reload may change the output folder while series are open in the former one. A hidden list in the new
// folder names such folders, so that a restart after a crash finds the notes of those series.
#pragma once

#include <filesystem>
#include <vector>

namespace scatterd {

/// Returns `folder`, followed by the folders on its list.
std::vector<std::filesystem::path> with_former_folders(const std::filesystem::path& folder);

/// Adds `former`, and the folders on its own list, to the list of `folder`, if they hold notes of open
/// series. Throws InputError if the list cannot be written.
void list_former_folder(const std::filesystem::path& folder, const std::filesystem::path& former);

/// Removes the list of `folder` if none of its folders holds such notes any longer.
void forget_finished_folders(const std::filesystem::path& folder);

}  // namespace scatterd
