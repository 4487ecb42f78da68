// At a GPU's rate, the copy into the page cache takes as long as all else that the writer does. So result
// files have a driver that hands the bytes of whole chunks to a WriteQueue, and is HDF5's POSIX driver
// otherwise.
//
// Every other access first waits for the queue, so nothing in the file ever points at bytes that are not
// there yet, which SWMR and recovery rely on. Room on the disk is taken beforehand, so a full disk shows at
// once. If a queued write fails all the same, so does every later access, and the file stays as it was last
// flushed.
#include "daemon/formats/hdf5/write_behind.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <system_error>

#include "daemon/base/numbers.hpp"
#include "daemon/base/write_queue.hpp"
#include "daemon/formats/hdf5/posix_driver.hpp"

namespace scatterd::h5 {
namespace {

/// A file that is still smaller than this is not worth a thread.
constexpr std::uint64_t least_file_bytes = 4 * mebibyte;
constexpr std::uint64_t most_room_ahead = 32 * mebibyte;

struct QueuedFile {
  explicit QueuedFile(int given) : descriptor(given), queue(given) {}

  const int descriptor;
  WriteQueue queue;
  std::uint64_t room_end = 0;  ///< The end of the room that was taken since the file was last cut to size.
};

/// h5::lock() guards these two. The map is never destroyed, since threads may use it while the process exits.
auto& queued_files = *new std::map<const H5FD_t*, QueuedFile>();
struct OfferedChunk {
  const void* bytes = nullptr;
  std::shared_ptr<const void> owner;
} offered_chunk;

herr_t report(int error) {
  if (error == 0) return 0;
  H5Epush2(H5E_DEFAULT, __FILE__, "write_behind", __LINE__, H5E_ERR_CLS, H5E_IO, H5E_WRITEERROR, "%s",
           std::generic_category().message(error).c_str());
  return -1;
}

herr_t finish_queue(const H5FD_t* file) {
  const auto found = queued_files.find(file);
  return found == queued_files.end() ? 0 : report(found->second.queue.finish());
}

/// Gives false if the chunk must be written now, as on a file system that cannot set room aside.
bool enqueue(H5FD_t* file, haddr_t address, Bytes chunk) {
  void* descriptor = nullptr;
  if (address < least_file_bytes || posix_driver().get_handle(file, H5P_DEFAULT, &descriptor) < 0)
    return false;
  try {
    QueuedFile& queued = queued_files.try_emplace(file, *static_cast<int*>(descriptor)).first->second;
    if (address + chunk.size() > queued.room_end) {
      const std::uint64_t room = chunk.size() + std::min<std::uint64_t>(address / 4, most_room_ahead);
      if (fallocate(queued.descriptor, 0, static_cast<off_t>(address), static_cast<off_t>(room)) != 0)
        return false;
      queued.room_end = address + room;
    }
    queued.queue.add(address, chunk, std::move(offered_chunk.owner));
    return true;
  } catch (const std::exception&) {  // No exception may pass through HDF5.
    return false;
  }
}

herr_t write_bytes(H5FD_t* file, H5FD_mem_t type, hid_t transfer, haddr_t address, std::size_t size,
                   const void* bytes) {
  const bool is_offered = bytes == offered_chunk.bytes && offered_chunk.owner;
  if (is_offered && enqueue(file, address, {static_cast<const std::uint8_t*>(bytes), size})) return 0;
  return finish_queue(file) < 0 ? -1 : posix_driver().write(file, type, transfer, address, size, bytes);
}

herr_t read_bytes(H5FD_t* file, H5FD_mem_t type, hid_t transfer, haddr_t address, std::size_t size,
                  void* bytes) {
  return finish_queue(file) < 0 ? -1 : posix_driver().read(file, type, transfer, address, size, bytes);
}

/// HDF5 calls this at each flush. The POSIX driver does not know of the room that was taken.
herr_t cut_to_size(H5FD_t* file, hid_t transfer, hbool_t closing) {
  if (finish_queue(file) < 0) return -1;
  if (const auto found = queued_files.find(file); found != queued_files.end()) {
    found->second.room_end = 0;
    const auto size = static_cast<off_t>(posix_driver().get_eoa(file, H5FD_MEM_DEFAULT));
    if (ftruncate(found->second.descriptor, size) != 0) return report(errno);
  }
  return posix_driver().truncate(file, transfer, closing);
}

herr_t close_file(H5FD_t* file) {
  const herr_t status = finish_queue(file);
  queued_files.erase(file);
  return std::min(status, posix_driver().close(file));
}

}  // namespace

void allow_write_behind(hid_t access) {
  static const hid_t registered = [] {
    H5FD_class_t driver = posix_driver();
    driver.write = write_bytes;
    driver.read = read_bytes;
    driver.truncate = cut_to_size;
    driver.close = close_file;
    return H5FDregister(&driver);
  }();
  check(H5Pset_driver(access, registered, nullptr), "set up file access");
}

void write_chunk(hid_t dataset, const hsize_t* corner, Bytes chunk, std::shared_ptr<const void> owner) {
  offered_chunk = {chunk.data(), std::move(owner)};
  const herr_t status = H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, corner, chunk.size(), chunk.data());
  offered_chunk = {};
  check(status, "write rows");
}

}  // namespace scatterd::h5
