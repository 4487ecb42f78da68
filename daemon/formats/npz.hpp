#pragma once

#include <memory>

#include "daemon/formats/npy_header.hpp"

struct zip;

namespace scatterd {

/// The arrays of a NumPy .npz file. Every function throws InputError.
class Npz {
 public:
  /// No array may have more than `most_items`.
  Npz(const std::filesystem::path& path, std::size_t most_items);

  bool has(const std::string& name) const;
  std::string text(const std::string& name) const;

  /// All items, whatever the shape; for float, double and std::uint32_t, which must hold them.
  template <class T>
  std::vector<T> numbers(const std::string& name) const;

 private:
  Extent member(const std::string& name) const;

  std::shared_ptr<zip> archive_;
  std::size_t most_items_;
};

}  // namespace scatterd
