#pragma once

#include "daemon/formats/stored.hpp"

namespace scatterd {

struct NpyHeader {
  std::uint64_t start = 0;  ///< Where the array starts in the file.
  Element element;          ///< Single bytes if the array is text.
  std::vector<std::uint64_t> sizes;
  bool fortran_order = false;
};

/// Throws InputError if the header is damaged or its type is not supported.
NpyHeader read_npy_header(const Extent& file, bool allow_text = false);

/// Gives the bytes that stand before an image's pixels. `type` is as numpy writes it, such as "<f4".
std::string npy_header_for(std::string_view type, Shape shape);

}  // namespace scatterd
