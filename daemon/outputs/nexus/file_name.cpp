#include "daemon/outputs/nexus/file_name.hpp"

#include <unistd.h>

#include <algorithm>

#include "daemon/base/utf8.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_stem = 200;
constexpr std::size_t longest_name = 240;  // the limit is 255; this leaves room for a number
constexpr std::size_t longest_request = 1024;
constexpr int most_races = 100;

bool is_control(unsigned char c) {
  return c < ' ' || c == 0x7F;
}

/// A dangling symbolic link counts too.
bool is_taken(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

fs::path numbered(const fs::path& path, std::uint64_t number) {
  if (number == 0) return path;
  return path.parent_path() /
         fmt::format("{}_{:04}{}", path.stem().string(), number, path.extension().string());
}

/// Finds a free number by doubling and then bisecting, so a name that was used n times costs 2 log n checks.
fs::path free_path(const fs::path& wanted) {
  if (!is_taken(wanted)) return wanted;
  std::uint64_t taken = 0;
  std::uint64_t free = 1;
  for (; free != 0 && is_taken(numbered(wanted, free)); free *= 2) taken = free;
  while (free - taken > 1) {
    const std::uint64_t middle = taken + (free - taken) / 2;
    (is_taken(numbered(wanted, middle)) ? taken : free) = middle;
  }
  return numbered(wanted, free);
}

}  // namespace

std::string safe_stem(std::string_view text) {
  std::string stem(utf8_prefix(text, longest_stem));
  constexpr std::string_view special = "/\\:*?\"<>|$`;&'";
  std::ranges::replace_if(
      stem, [&](char c) { return is_control(c) || special.find(c) != std::string_view::npos; }, '_');
  if (stem.find_first_of(".- ~") == 0) stem[0] = '_';
  return stem.empty() ? "series" : stem;
}

fs::path requested_path(const fs::path& directory, const std::string& requested, std::string_view series) {
  if (requested.size() > longest_request) throw InputError("it is longer than {} bytes", longest_request);
  if (std::ranges::any_of(requested, is_control)) throw InputError("it holds a control character");
  fs::path path = (directory / requested).lexically_normal();
  if (!path.has_filename()) path /= safe_stem(series) + ".h5";
  if (path.filename().native().starts_with(".scatterd-")) throw InputError("such names are the daemon's own");
  if (path.filename().native().size() > longest_name) {
    throw InputError("its file name is longer than {} bytes", longest_name);
  }
  std::error_code error;
  const fs::path folder = fs::weakly_canonical(path.parent_path(), error);
  const fs::path inside = folder.lexically_relative(directory);
  if (!error && (inside.empty() || *inside.begin() == "..")) throw InputError("it leaves the output folder");
  if (!error) fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw InputError("its folder cannot be used: {}", error.message());
  return folder / path.filename();
}

fs::path shard_path(const fs::path& path, std::string_view shard) {
  if (shard.empty()) return path;
  const std::string stem = path.stem(), ending = "." + safe_stem(shard) + path.extension().string();
  return path.parent_path() /
         (std::string(utf8_prefix(stem, longest_name - std::min(longest_name, ending.size()))) + ending);
}

fs::path take_free_path(const fs::path& wanted, const std::function<bool(const fs::path&)>& take) {
  for (int race = 0; race < most_races; ++race) {
    if (fs::path path = free_path(wanted); take(path)) return path;
  }
  throw std::runtime_error("cannot find a free name for " + wanted.string());
}

}  // namespace scatterd
