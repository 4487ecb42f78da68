// A cache file holds each section as a 64-bit length and its bytes, then a checksum of all sections.
#include "daemon/base/cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>

#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t capacity = std::uintmax_t{4} << 30;
constexpr std::string_view suffix = ".cached";

fs::path path_of(const std::string& name) {
  return cache_folder() / (name + std::string(suffix));
}

void prune() {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code gone;  // another process may be pruning too
  for (const fs::directory_entry& entry : fs::directory_iterator(cache_folder())) {
    if (entry.path().extension() == suffix) entries.emplace_back(entry.last_write_time(gone), entry.path());
  }
  std::sort(entries.rbegin(), entries.rend());
  std::uintmax_t kept = 0;
  for (const auto& [time, path] : entries) {
    const std::uintmax_t bytes = fs::file_size(path, gone);
    if (!gone && (kept += bytes) > capacity) fs::remove(path, gone);
  }
}

}  // namespace

fs::path cache_folder() {
  if (const char* given = std::getenv("SCATTERD_CACHE")) return given;
  const char* shared = std::getenv("XDG_CACHE_HOME");
  if (shared != nullptr && shared[0] == '/') return fs::path(shared) / "scatterd";
  const char* home = std::getenv("HOME");
  return home != nullptr && home[0] == '/' ? fs::path(home) / ".cache/scatterd" : fs::path();
}

bool load_cached(const std::string& name, std::size_t sections,
                 const std::function<void*(std::size_t, std::size_t)>& place) {
  if (cache_folder().empty()) return false;
  const fs::path path = path_of(name);
  std::error_code failed;
  std::uintmax_t left = fs::file_size(path, failed);
  if (failed) return false;
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](void* to, std::uint64_t bytes) {
    return static_cast<bool>(file.read(static_cast<char*>(to), static_cast<std::streamsize>(bytes)));
  };
  Hash hash;
  std::uint64_t number = 0;
  for (std::size_t index = 0; index < sections; ++index) {
    if (!read(&number, sizeof number) || number > left) return false;
    left -= number;
    void* to = place(index, number);
    if (!read(to, number)) return false;
    hash.add(Bytes(static_cast<const std::uint8_t*>(to), number));
  }
  fs::last_write_time(path, fs::file_time_type::clock::now(), failed);
  return read(&number, sizeof number) && number == hash.value();
}

void store_cached(const std::string& name, const std::vector<Bytes>& sections) {
  if (cache_folder().empty()) return;
  static std::atomic<unsigned> stored = 0;
  const fs::path partial = path_of(fmt::format("{}.{}.{}", name, getpid(), stored++));
  try {
    fs::create_directories(cache_folder());
    std::ofstream file(partial, std::ios::binary);
    const auto write = [&](const void* from, std::uint64_t bytes) {
      file.write(static_cast<const char*>(from), static_cast<std::streamsize>(bytes));
    };
    const auto write_number = [&](std::uint64_t number) { write(&number, sizeof number); };
    Hash hash;
    for (const Bytes section : sections) {
      write_number(section.size());
      write(section.data(), section.size());
      hash.add(section);
    }
    write_number(hash.value());
    file.close();
    if (!file) throw std::system_error(errno, std::generic_category());
    fs::rename(partial, path_of(name));
    prune();
  } catch (const std::system_error& error) {
    log_warning("cannot write to the cache in {}, so starts will be slower: {}", cache_folder().string(),
                error.code().message());
    std::error_code ignored;
    fs::remove(partial, ignored);
  }
}

}  // namespace scatterd
