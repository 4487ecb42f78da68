#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace scatterd {

struct MergeOptions {
  bool stack = false;   ///< Each file is a line of a scan, and the arrays gain a first axis for those.
  bool latest = false;  ///< Of the lines that have one series' name, only the one that started last is taken.
  bool mixed = false;   ///< The files may have different settings, geometries or corrections.
};

/// Joins result files into a new one with one ledger. Of the parts or shards of a series, each row comes from
/// the first that has it done. Returns a line that says what it holds. Throws InputError if the files do not
/// go together.
std::string merge_parts(const std::vector<std::string>& parts, const std::filesystem::path& output,
                        MergeOptions options = {});

}  // namespace scatterd
