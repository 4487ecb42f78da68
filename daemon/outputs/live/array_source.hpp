#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace scatterd {

/// So many indices along one dimension, from `first` on and `step` apart.
struct Stride {
  std::uint64_t first = 0, count = 1, step = 1;

  bool fits(std::uint64_t size) const { return first + (count - 1) * step < size; }
};

/// Arrays of numbers, by the paths that they have below /entry in a result file.
class ArraySource {
 public:
  using Take = std::function<void(std::span<const double>)>;

  virtual ~ArraySource() = default;

  virtual std::vector<std::string> names_in(const std::string& group) const = 0;
  /// Gives no sizes if there is no such array.
  virtual std::vector<std::uint64_t> sizes(const std::string& path) const = 0;
  /// Reads the block that has one of `strides` for each dimension, and hands it to `take` in pieces of whole
  /// rows. Throws InputError if the array has no such block.
  virtual void read_pieces(const std::string& path, std::vector<Stride> strides, const Take& take) const = 0;

  std::vector<double> read(const std::string& path, const std::vector<Stride>& strides) const {
    std::vector<double> all;
    read_pieces(path, strides,
                [&](std::span<const double> piece) { all.insert(all.end(), piece.begin(), piece.end()); });
    return all;
  }
};

}  // namespace scatterd
