#include "tools/scatter/export/text_export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

std::string TextExportOptions::stem_for(const std::filesystem::path& result) const {
  return safe_stem(name.empty() ? result.stem().string() : name);
}

void TextExportOptions::warn_of_frames_past(std::uint64_t length) const {
  if (const auto number = frames.named_from(length))
    log_warning("--frames asks for {}, but there are only {} rows", *number, length);
}

std::vector<std::uint64_t> TextExportOptions::chosen_lines(const std::vector<std::uint64_t>& grid) const {
  if (grid.size() != 2) {
    if (!lines.has_all()) throw InputError("--lines needs a stack of series, and this file is one series");
    return {0};
  }
  if (const auto line = lines.named_from(grid[0]))
    throw InputError("--lines asks for {}, but the stack has {} lines, from 0", *line, grid[0]);
  std::vector<std::uint64_t> chosen;
  lines.each(grid[0], [&](std::uint64_t line) { chosen.push_back(line); });
  return chosen;
}

NewTextFile::NewTextFile(std::filesystem::path path) : path_(std::move(path)), draft_(path_) {
  file_.reset(std::fopen(draft_.path().c_str(), "wx"));
  check(file_ != nullptr);
}

void NewTextFile::write_line(const std::string& line) {
  check(std::fputs(line.c_str(), file_.get()) >= 0 && std::fputc('\n', file_.get()) >= 0);
}

void NewTextFile::finish() {
  check(std::fclose(file_.release()) == 0);
  draft_.publish();
}

void NewTextFile::check(bool succeeded) const {
  if (!succeeded)
    throw InputError("cannot write {}: {}", path_.string(), std::generic_category().message(errno));
}

std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@") == 0) text = '\'' + text;
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string csv_number(double number) {
  return std::isnan(number) ? "" : fmt::to_string(number);
}

std::string header_name(const std::string& name) {
  const bool is_word = !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_';
  });
  return is_word ? name : quoted_text(name);
}

}  // namespace scatterd
