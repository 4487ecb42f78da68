// What the exports of curves, of columns and of g2 have in common.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "daemon/base/draft_file.hpp"
#include "tools/scatter/export/number_choice.hpp"

namespace scatterd {

/// Says which frames to export, and how to name the files.
struct TextExportOptions {
  std::string name;  ///< The files' names start with this, or with the result file's name if it is empty.
  NumberChoice frames, lines;

  std::string stem_for(const std::filesystem::path& result) const;

  /// Calls `take` with each chosen id of a series of `length` frames.
  template <class Take>
  void each_frame(std::uint64_t length, Take take) const {
    frames.each(length, take);
  }

  void warn_of_frames_past(std::uint64_t length) const;

  /// Gives the chosen lines of a file whose ledger has the sizes `grid`. A file that is no stack has only the
  /// line 0. Throws InputError if a line is asked for that the file lacks.
  std::vector<std::uint64_t> chosen_lines(const std::vector<std::uint64_t>& grid) const;
};

/// A file that did not exist before, and appears only when `finish` succeeds.
class NewTextFile {
 public:
  explicit NewTextFile(std::filesystem::path path);

  void write_line(const std::string& line);
  void finish();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  DraftFile draft_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

/// Quotes the text if CSV needs that, and keeps a spreadsheet from taking it for a formula.
std::string csv_cell(std::string text);

/// Gives the shortest text that reads back as the number, or an empty cell for NaN.
std::string csv_number(double number);

/// Gives a user's name for a line of a header: as it is if it is one plain word, and else as a JSON string.
std::string header_name(const std::string& name);

}  // namespace scatterd
