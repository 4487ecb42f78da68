#include "daemon/formats/hdf5/handle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <string>

namespace scatterd::h5 {

std::unique_lock<FairMutex> lock() {
  static FairMutex mutex;
  std::unique_lock held(mutex);
  [[maybe_unused]] static const herr_t no_exit_handler = H5dont_atexit();
  [[maybe_unused]] thread_local const herr_t silent = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
}

void keep_own_locking() {
  const char* const name = "HDF5_USE_FILE_LOCKING";
  const char* const given = std::getenv(name);
  if (given != nullptr && std::string_view(given) != "FALSE" && std::string_view(given) != "0")
    unsetenv(name);
}

herr_t read_chunk(hid_t dataset, const hsize_t* corner, std::uint32_t& skipped_filters, void* buffer,
                  [[maybe_unused]] std::size_t room) {
#if H5_VERSION_GE(2, 0, 0)
  const std::size_t given = room;
  const herr_t status = H5Dread_chunk2(dataset, H5P_DEFAULT, corner, &skipped_filters, buffer, &room);
  return room > given ? -1 : status;
#else
  return H5Dread_chunk(dataset, H5P_DEFAULT, corner, &skipped_filters, buffer);
#endif
}

void fail(std::string_view doing) {
  std::string reason;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
  // HDF5 lists the arguments of a failed system call; only the system's error message is kept.
  constexpr std::string_view marker = "error message = '";
  if (const std::size_t at = reason.find(marker); at != std::string::npos) {
    reason.erase(0, at + marker.size());
    reason.erase(std::min(reason.find('\''), reason.size()));
  }
  throw Error(fmt::format("cannot {}: {}", doing, reason.empty() ? "HDF5 gives no reason" : reason));
}

Handle::~Handle() {
  if (!is_open()) return;
  const auto held = lock();
  H5Idec_ref(id_);
}

void Handle::close(std::string_view doing) {
  const auto held = lock();
  if (is_open()) check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)), doing);
}

}  // namespace scatterd::h5
