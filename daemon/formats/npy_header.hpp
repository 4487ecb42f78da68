#pragma once

#include "daemon/formats/stored.hpp"

namespace scatterd {

struct NpyHeader {
  std::uint64_t start = 0;  ///< Of the array.
  Element element;          ///< Bytes, for text.
  std::vector<std::uint64_t> sizes;
  bool fortran_order = false;
};

/// Throws InputError.
NpyHeader read_npy_header(const Extent& file, bool allow_text = false);

}  // namespace scatterd
