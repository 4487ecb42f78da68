// What the exports of curves and of columns have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace scatterd {

/// Says which frames to export, and how to name the files.
struct TextExportOptions {
  std::string name;  ///< The files' names start with this, or with the result file's name if it is empty.
  std::uint64_t first = 0, every = 1;
  std::optional<std::uint64_t> last;  ///< This is the first frame not to take.

  std::string stem_for(const std::filesystem::path& result) const;

  /// Calls `take` with each chosen id of a series of `length` frames.
  template <class Take>
  void each_frame(std::uint64_t length, Take take) const {
    for (std::uint64_t frame = first; frame < std::min(length, last.value_or(length));
         frame += std::min(every, length))
      take(frame);
  }
};

/// Quotes the text if CSV needs that, and keeps a spreadsheet from taking it for a formula.
std::string csv_cell(std::string text);

}  // namespace scatterd
