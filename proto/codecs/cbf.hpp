#pragma once

#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

struct CbfImage {
  FrameFormat format;  ///< `byte_offset` or `raw`.
  Bytes data;          ///< The binary section, inside the file's bytes.
};

/// Finds the image in a whole CBF file without decoding or copying it. Throws InputError.
CbfImage parse_cbf(Bytes file);

/// Makes a whole CBF file from its binary section. Throws InputError for an encoding that CBF lacks.
std::vector<std::uint8_t> make_cbf(const CbfImage& image);

}  // namespace scatterd
