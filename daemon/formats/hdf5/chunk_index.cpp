// HDF5 1.10 has no call that gives a chunk's address quickly: H5Dget_chunk_info walks the index from its
// start each time. H5Dread_chunk does search the index, and then asks the file driver for the bytes. So files
// are opened with a driver that can note the address of that request in place of serving it.
#include "daemon/formats/hdf5/chunk_index.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/formats/hdf5/posix_driver.hpp"

namespace scatterd::h5in {
namespace {

/// Looking up this many chunks holds the lock for less than a millisecond.
constexpr std::uint64_t run_length = 256;
constexpr std::size_t kept_runs = 4;

/// The read that the driver is to skip. h5::lock() guards it.
struct SkippedRead {
  const void* buffer = nullptr;
  std::size_t bytes = 0;
  std::optional<haddr_t> address;
} skipped_read;

herr_t read_or_skip(H5FD_t* file, H5FD_mem_t type, hid_t transfer, haddr_t address, std::size_t bytes,
                    void* buffer) {
  if (buffer != skipped_read.buffer || bytes != skipped_read.bytes)
    return h5::posix_driver().read(file, type, transfer, address, bytes, buffer);
  skipped_read.address = address;
  return 0;
}

/// Registers a copy of HDF5's POSIX driver that reads with `read_or_skip`. Gives H5P_DEFAULT if it cannot.
hid_t make_locating_access() {
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5FD_class_t driver = h5::posix_driver();
  driver.read = read_or_skip;
  return H5Pset_driver(access, H5FDregister(&driver), nullptr) < 0 ? H5P_DEFAULT : access;
}

/// Another driver would really read the chunk, so `buffer` must have room for its `bytes`.
std::optional<ChunkPlace> locate(hid_t dataset, const std::vector<hsize_t>& corner, std::size_t bytes,
                                 void* buffer) {
  ChunkPlace place{.bytes = bytes};
  skipped_read = {buffer, bytes};
  const herr_t status = h5::read_chunk(dataset, corner.data(), place.skipped_filters, buffer, SIZE_MAX);
  const std::optional<haddr_t> address = std::exchange(skipped_read, {}).address;
  if (status < 0 || !address) return std::nullopt;
  place.offset = *address;
  return place;
}

}  // namespace

hid_t locating_access() {
  static const hid_t access = make_locating_access();
  return access;
}

std::uint64_t stored_bytes(hid_t dataset, const std::vector<hsize_t>& corner) {
  hsize_t bytes = 0;
  try {
    h5::check(H5Dget_chunk_storage_size(dataset, corner.data(), &bytes), "find the image's chunk");
  } catch (const h5::Error& error) {
    // HDF5 reports a chunk that was never written either as this error or as a size of 0.
    if (std::strstr(error.what(), "not allocated") == nullptr) throw;
    return 0;
  }
  return bytes;
}

std::optional<ChunkPlace> ChunkIndex::find(std::uint64_t chunk) const {
  if (chunk >= count_) return std::nullopt;
  const std::shared_ptr<Run> run = run_from(chunk - chunk % run_length);
  std::call_once(run->looked_up, [&] { look_up(*run); });
  return run->places[chunk % run_length];
}

std::shared_ptr<ChunkIndex::Run> ChunkIndex::run_from(std::uint64_t first) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(runs_, first, &Run::first); found != runs_.end()) return *found;
  if (runs_.size() == kept_runs) runs_.erase(runs_.begin());
  runs_.push_back(std::make_shared<Run>());
  runs_.back()->first = first;
  return runs_.back();
}

void ChunkIndex::look_up(Run& run) const {
  run.places.resize(std::min(run_length, count_ - run.first));
  std::unique_ptr<std::uint8_t[]> buffer;  // Nothing is written to it, so it takes no real memory.
  std::size_t capacity = 0;
  const auto held = h5::lock();
  for (std::size_t i = 0; i < run.places.size(); ++i) {
    try {
      const std::vector<hsize_t> corner = corner_of_(run.first + i);
      const std::uint64_t bytes = stored_bytes(dataset_, corner);
      if (bytes > file_bytes_) continue;
      if (bytes > capacity) {
        buffer = std::make_unique_for_overwrite<std::uint8_t[]>(2 * bytes);
        capacity = 2 * bytes;
      }
      run.places[i] = bytes == 0 ? ChunkPlace() : locate(dataset_, corner, bytes, buffer.get());
    } catch (const h5::Error&) {
      continue;  // Whoever reads this chunk through HDF5 gets the error.
    }
  }
}

}  // namespace scatterd::h5in
