#include "tools/scatter/files/names.hpp"

#include <glob.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>

#include "daemon/formats/stack.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view digits = "0123456789";
constexpr std::size_t longest_number = 18;

std::string_view leading_digits(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
}

/// Removes the digits that `text` starts with, and returns a key that sorts them as a number.
std::pair<std::size_t, std::string_view> take_number(std::string_view& text) {
  std::string_view number = leading_digits(text);
  text.remove_prefix(number.size());
  while (number.starts_with('0')) number.remove_prefix(1);
  return {number.size(), number};
}

std::string_view without_packing(std::string_view name) {
  const std::string lower = lowercase(name);
  return name.substr(0, name.size() - (lower.ends_with(".gz") ? 3 : lower.ends_with(".bz2") ? 4 : 0));
}

/// Returns where the last extension starts, not counting a final ".gz" or ".bz2".
std::size_t extensions_at(std::string_view name) {
  return std::min(without_packing(name).rfind('.'), without_packing(name).size());
}

bool has_extension(std::string_view name, std::initializer_list<std::string_view> known) {
  const std::string extension = lowercase(without_packing(name).substr(extensions_at(name)));
  return !name.starts_with('.') && std::ranges::find(known, extension) != known.end();
}

/// Says whether digits after this text are the decimals of a number.
bool ends_in_decimal_point(std::string_view text) {
  return text.size() >= 2 && (text.back() == '.' || text.back() == ',') && is_digit(text[text.size() - 2]);
}

std::vector<std::string> images_in(const fs::path& folder) {
  std::vector<std::string> files;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, failure)) {
    if (std::error_code ignored;
        is_image_name(entry.path().filename().native()) && !entry.is_directory(ignored)) {
      files.push_back(entry.path());
    }
  }
  if (failure) throw InputError("cannot list {}: {}", folder.string(), failure.message());
  if (files.empty())
    throw InputError("the folder {} holds no CBF, EDF, TIFF, NPY, SMV or HDF5 file", folder.string());
  return files;
}

std::vector<std::string> matches_of(const std::string& pattern) {
  if (pattern.find_first_of("*?[{") == std::string::npos) throw InputError("there is no file {}", pattern);
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> guard(&found, globfree);
  glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE | GLOB_MARK, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::erase_if(files, [](const std::string& file) { return file.ends_with('/'); });
  if (files.empty()) throw InputError("no file matches {}", pattern);
  return files;
}

}  // namespace

bool naturally_before(std::string_view a, std::string_view b) {
  const bool on_a_tie = a < b;
  for (const std::string_view whole = a; !a.empty() && !b.empty();) {
    const bool in_numbers = is_digit(a[0]) && is_digit(b[0]);
    if (in_numbers && ends_in_decimal_point(whole.substr(0, whole.size() - a.size()))) {
      if (leading_digits(a) != leading_digits(b)) return leading_digits(a) < leading_digits(b);
      take_number(a);
      take_number(b);
    } else if (in_numbers) {
      const auto first = take_number(a), second = take_number(b);
      if (first != second) return first < second;
    } else if (a[0] != b[0]) {
      return a.substr(0, 1) < b.substr(0, 1);
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? on_a_tie : a.empty();
}

bool is_hdf5_name(std::string_view name) {
  return has_extension(name, {".h5", ".hdf5", ".hdf", ".nxs", ".nx"});
}

bool is_image_name(std::string_view name) {
  return has_extension(name, {".cbf", ".edf", ".tif", ".tiff", ".npy", ".mccd", ".img", ".smv", ".ge1",
                              ".ge2", ".ge3", ".ge4", ".ge5"}) ||
         is_hdf5_name(name);
}

std::vector<ListedFile> list_files(const std::vector<std::string>& arguments) {
  std::vector<ListedFile> listed;
  for (const std::string& argument : arguments) {
    const fs::path path = file_of(argument);
    std::error_code failure;
    const fs::file_status status = fs::status(path, failure);
    if (!fs::status_known(status)) throw InputError("cannot read {}: {}", path.string(), failure.message());
    if (fs::exists(status) && !fs::is_directory(status)) {
      listed.push_back({argument});
      continue;
    }
    for (std::string& file : fs::is_directory(status) ? images_in(path) : matches_of(path)) {
      listed.push_back({std::move(file.append(argument, path.native().size())), false});
    }
  }
  std::ranges::sort(listed, naturally_before, &ListedFile::location);
  return listed;
}

std::optional<std::vector<std::uint64_t>> sequence_numbers(const std::vector<std::string>& locations) {
  if (locations.size() < 2) return std::nullopt;
  const std::string_view first = locations.front();
  std::size_t start = std::ranges::mismatch(first, locations.back()).in1 - first.begin();
  while (start > 0 && is_digit(first[start - 1])) --start;
  const std::string_view prefix = first.substr(0, start);
  const std::string_view suffix = first.substr(start + leading_digits(first.substr(start)).size());
  const bool in_name = start < file_of(locations.front()).native().size() &&
                       suffix.substr(0, suffix.find("::")).find('/') == std::string_view::npos;
  if (ends_in_decimal_point(prefix) || (suffix.size() > 1 && suffix[0] == '.' && is_digit(suffix[1])))
    return std::nullopt;
  if (!in_name || (!suffix.empty() && std::isalpha(static_cast<unsigned char>(suffix[0])) != 0))
    return std::nullopt;

  std::vector<std::uint64_t> numbers;
  for (const std::string_view location : locations) {
    if (!location.starts_with(prefix)) return std::nullopt;
    const std::string_view number = leading_digits(location.substr(start));
    if (number.empty() || number.size() > longest_number ||
        location.substr(start + number.size()) != suffix) {
      return std::nullopt;
    }
    numbers.push_back(whole_number(number, "a file's number"));
  }
  if (std::ranges::adjacent_find(numbers) != numbers.end()) return std::nullopt;
  return numbers;
}

NumberedName split_name(std::string_view name) {
  const std::string_view stem = name.substr(0, extensions_at(name));
  const std::string_view number = stem.substr(stem.find_last_not_of(digits) + 1);
  NumberedName parts{std::string(stem), std::nullopt, std::string(name.substr(stem.size()))};
  if (!number.empty() && number.size() <= longest_number) {
    parts.prefix.resize(stem.size() - number.size());
    parts.number = whole_number(number, "a file's number");
  }
  return parts;
}

std::string series_name_for(const fs::path& file) {
  std::string name = split_name(file.filename().native()).prefix;
  if (constexpr std::string_view master = "_master"; name.ends_with(master))
    name.resize(name.size() - master.size());
  name.erase(name.find_last_not_of("_-. ") + 1);
  if (name.empty()) name = fs::absolute(file).lexically_normal().parent_path().filename();
  return name.empty() ? "frames" : name;
}

std::string numbered_cbf_name(const std::string& series, std::uint64_t id) {
  if (series.find('/') != std::string::npos)
    throw InputError("the series' name starts the files' names, so it cannot hold '/'");
  return fmt::format("{}_{:05}.cbf", series, id);
}

}  // namespace scatterd
