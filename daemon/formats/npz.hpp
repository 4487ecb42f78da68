#pragma once

#include <memory>

#include "daemon/formats/npy_header.hpp"

struct zip;

namespace scatterd {

/// The arrays of a NumPy .npz file. Every function throws InputError.
class Npz {
 public:
  /// Opens the file. Reading an array of more than `most_items` items is an error.
  Npz(const std::filesystem::path& path, std::size_t most_items);

  bool has(const std::string& name) const;
  std::string text(const std::string& name) const;

  /// Gives all items, whatever the shape. T is float, double or std::uint32_t, and must be able to hold them.
  template <class T>
  std::vector<T> numbers(const std::string& name) const;

 private:
  Extent member(const std::string& name) const;

  std::shared_ptr<zip> archive_;
  std::size_t most_items_;
};

}  // namespace scatterd
