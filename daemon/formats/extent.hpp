#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// A run of bytes in an open file or in memory. Copies share them, and any thread may read.
class Extent {
 public:
  Extent() = default;
  explicit Extent(std::vector<std::uint8_t> bytes);

  /// Opens a whole file, which stays open while a part of it is held. Throws InputError with the system's
  /// reason.
  static Extent of_file(const std::filesystem::path& path);

  /// `size` bytes of memory that `fill(span)` writes. They are not cleared first, so a size that a damaged
  /// file claims costs nothing until data arrives.
  template <class Fill>
  static Extent filled(std::size_t size, Fill fill) {
    std::shared_ptr<std::uint8_t[]> memory(new std::uint8_t[size]);
    fill(std::span(memory.get(), size));
    return {memory, memory.get(), size};
  }

  std::uint64_t size() const { return size_; }

  /// Gives a part of these bytes. Throws InputError, saying that the file is truncated, if it reaches past
  /// the end.
  Extent part(std::uint64_t offset, std::uint64_t size) const;

  /// Reads `size` bytes from `offset`, or as many as there are.
  std::string text(std::uint64_t offset, std::uint64_t size) const;

  /// Copies the first `out.size()` bytes. Throws InputError.
  void read_into(std::span<std::uint8_t> out) const;

  /// Reads the bytes into memory, unless they are there already.
  Extent loaded() const;

  /// Gives the bytes, which must be in memory.
  Bytes bytes() const { return {memory_, size_}; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

 private:
  Extent(std::shared_ptr<const void> owner, const std::uint8_t* memory, std::uint64_t size)
      : owner_(std::move(owner)), memory_(memory), size_(size) {}

  std::shared_ptr<const void> owner_;
  const std::uint8_t* memory_ = nullptr;
  std::uint64_t size_ = 0;
  int descriptor_ = -1;
  std::uint64_t offset_ = 0;  ///< In the file.
};

/// Unpacks gzip or zlib data. Throws InputError if it is damaged or gives more than `limit` bytes.
Extent inflated(const Extent& packed, std::size_t limit);

}  // namespace scatterd
