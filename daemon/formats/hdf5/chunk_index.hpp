#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd::h5in {

/// Where a chunk lies in its file.
struct ChunkPlace {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;  ///< It is 0 for a chunk that was never written.
  unsigned skipped_filters = 0;
};

/// Gives the file access properties that a file must be opened with if its chunks are to be located. The
/// files that it links to inherit them. Hold h5::lock().
hid_t locating_access();

/// Gives a chunk's size in the file, or 0 if it was never written. Hold h5::lock().
std::uint64_t stored_bytes(hid_t dataset, const std::vector<hsize_t>& corner);

/// Locates the chunks of a dataset, so that they can be read without HDF5. It looks up many at a time, so
/// most calls do not take h5::lock(). Any thread may use it, but must not hold that lock.
class ChunkIndex {
 public:
  /// Gives the coordinates of a chunk's first element.
  using CornerOf = std::function<std::vector<hsize_t>(std::uint64_t chunk)>;

  /// `dataset` must outlive the index. Its chunks are numbered from 0 to `count` - 1.
  ChunkIndex(hid_t dataset, std::uint64_t count, std::uint64_t file_bytes, CornerOf corner_of)
      : dataset_(dataset), count_(count), file_bytes_(file_bytes), corner_of_(std::move(corner_of)) {}

  /// Gives nothing if HDF5 must read the chunk, as when the file is damaged or lacks `locating_access`.
  std::optional<ChunkPlace> find(std::uint64_t chunk) const;

 private:
  /// Chunks that follow each other and are looked up together.
  struct Run {
    std::uint64_t first = 0;
    std::once_flag looked_up;
    std::vector<std::optional<ChunkPlace>> places;
  };

  std::shared_ptr<Run> run_from(std::uint64_t first) const;
  void look_up(Run& run) const;

  hid_t dataset_;
  std::uint64_t count_, file_bytes_;
  CornerOf corner_of_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<Run>> runs_;  ///< The latest few, with the newest last.
};

}  // namespace scatterd::h5in
