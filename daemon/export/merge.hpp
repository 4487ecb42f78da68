#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace scatterd {

/// Joins the parts of a series into a new file of virtual datasets with one ledger. Each row comes from the
/// first part that has it done. Returns a line that says what it holds. Throws InputError if the parts do not
/// go together.
std::string merge_parts(const std::vector<std::string>& parts, const std::filesystem::path& output);

}  // namespace scatterd
