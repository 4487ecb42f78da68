// Ownership and errors for HDF5's C API.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "daemon/base/fair_mutex.hpp"

namespace scatterd::h5 {

/// An HDF5 call failed; the text says what was being done, and the library's innermost reason.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Hold this around every use of HDF5, since not every build of it is thread-safe. It also sets the
/// library up: no printing of errors, and no exit handler, which crashes after a failed write.
std::unique_lock<FairMutex> lock();

[[noreturn]] void fail(std::string_view doing);

/// Passes on the result of an HDF5 call, or throws Error if it is negative. `doing`: "open a.h5".
template <class T>
T check(T result, std::string_view doing) {
  if (result < 0) fail(doing);
  return result;
}

/// Owns an identifier of any kind.
class Handle {
 public:
  Handle() = default;
  Handle(hid_t id, std::string_view doing) : id_(check(id, doing)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }
  bool is_open() const { return id_ >= 0; }

  /// Closes and reports a failure, which the destructor cannot. Either way the identifier is given up.
  void close(std::string_view doing);

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// HDF5_USE_FILE_LOCKING=TRUE would make HDF5 lock the files that the writer and recovery lock themselves, so
/// this drops that setting. Readers lock by default. A program calls it first, while it has one thread.
void keep_own_locking();

/// Reads a chunk as it is stored, into a buffer of `room` bytes. It is negative on failure, as HDF5's calls
/// are.
herr_t read_chunk(hid_t dataset, const hsize_t* corner, std::uint32_t& skipped_filters, void* buffer,
                  std::size_t room);

}  // namespace scatterd::h5
