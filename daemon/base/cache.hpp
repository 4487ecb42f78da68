// A disk cache for data that is slow to compute. Callers name an entry by a checksum of all its inputs.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Returns $SCATTERD_CACHE, or else scatterd/ in $XDG_CACHE_HOME or ~/.cache. The path is empty, which turns
/// caching off, if SCATTERD_CACHE is set but empty, or if no home folder is known.
std::filesystem::path cache_folder();

/// Reads the sections of an entry, each into the memory that `place(index, bytes)` gives. Returns false if
/// the entry is absent or damaged, or has another number of sections.
bool load_cached(const std::string& name, std::size_t sections,
                 const std::function<void*(std::size_t, std::size_t)>& place);

/// Stores an entry atomically; a failure is only logged. When the cache exceeds 4 GiB, the least recently
/// used entries are deleted.
void store_cached(const std::string& name, const std::vector<Bytes>& sections);

template <class... T>
bool load_cached_vectors(const std::string& name, std::vector<T>&... vectors) {
  return load_cached(name, sizeof...(T), [&](std::size_t index, std::size_t bytes) {
    void* place = nullptr;
    const auto offer = [&](auto& vector) {
      if (index-- != 0) return;
      vector.resize((bytes + sizeof vector[0] - 1) / sizeof vector[0]);
      place = vector.data();
    };
    (offer(vectors), ...);
    return place;
  });
}

template <class... T>
void store_cached_vectors(const std::string& name, const std::vector<T>&... vectors) {
  store_cached(name, {bytes_of(std::span(vectors))...});
}

}  // namespace scatterd
