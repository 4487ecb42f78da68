#include "daemon/formats/hdf5/handle.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace scatterd::h5 {

std::unique_lock<FairMutex> lock() {
  static FairMutex mutex;
  std::unique_lock held(mutex);
  [[maybe_unused]] static const herr_t no_exit_handler = H5dont_atexit();
  [[maybe_unused]] thread_local const herr_t silent = H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return held;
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
