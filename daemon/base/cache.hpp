// Things that are slow to make, kept on disk under a name that is a checksum of all that they depend on.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// $SCATTERD_CACHE, else scatterd in $XDG_CACHE_HOME or ~/.cache. Empty, and nothing is cached, if the
/// first is set to nothing or none is set.
std::filesystem::path cache_folder();

/// Reads the sections of an entry, each into the memory that `place(index, bytes)` gives. False if the entry
/// is absent or damaged, or has another number of sections.
bool load_cached(const std::string& name, std::size_t sections,
                 const std::function<void*(std::size_t, std::size_t)>& place);

/// Stores an entry whole or not at all; a failure is only logged. Past 4 GiB the least used entries go.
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
