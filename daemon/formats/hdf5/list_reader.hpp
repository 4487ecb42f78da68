#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd::h5in {

/// Reads parts of a long list of 32-bit numbers. If the list is compressed as scatterd does it, its chunks
/// are unpacked without h5::lock(), so that many threads can read at once, and the latest ones are kept.
class ListReader {
 public:
  /// `type` is that of the numbers in memory. Hold h5::lock(). Throws h5::Error unless the dataset is a list.
  ListReader(h5::Handle dataset, hid_t type);

  std::uint64_t size() const { return size_; }

  /// Any thread may call it, but must not hold h5::lock(). Throws h5::Error.
  void read(std::uint64_t first, std::span<std::uint32_t> numbers) const;

 private:
  struct Chunk {
    std::uint64_t index = 0;
    std::mutex unpacking;
    std::vector<std::uint32_t> numbers;  ///< Empty until it is unpacked.
  };

  std::shared_ptr<const Chunk> chunk_at(std::uint64_t index) const;
  std::vector<std::uint32_t> unpack(std::uint64_t index) const;
  void read_through_library(hsize_t first, std::span<std::uint32_t> numbers) const;

  h5::Handle dataset_;
  hid_t type_;
  std::uint64_t size_ = 0;
  hsize_t chunk_size_ = 0;  ///< It is 0 if HDF5 must read the list.
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<Chunk>> chunks_;  ///< The newest is last.
};

}  // namespace scatterd::h5in
