#pragma once

#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd::h5 {

/// Gives a copy of the functions of HDF5's POSIX driver, to make another driver from. Hold h5::lock().
inline const H5FD_class_t& posix_driver() {
  static const H5FD_class_t driver = [] {
    constexpr std::string_view doing = "find HDF5's POSIX driver";
    const Handle access(H5Pcreate(H5P_FILE_ACCESS), doing);
    check(H5Pset_fapl_sec2(access), doing);
    // Only an open file leads to its driver's table of functions.
    H5FD_t* any_file = H5FDopen("/dev/null", H5F_ACC_RDONLY, access, HADDR_UNDEF);
    if (any_file == nullptr) fail(doing);
    const H5FD_class_t found = *any_file->cls;
    H5FDclose(any_file);
    return found;
  }();
  return driver;
}

}  // namespace scatterd::h5
