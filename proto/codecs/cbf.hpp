#pragma once

#include <optional>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

struct CbfImage {
  FrameFormat format;  ///< `byte_offset` or `raw`.
  Bytes data;          ///< The binary section, inside the file's bytes.
};

/// Finds the image in a whole CBF file without decoding or copying it. Throws InputError.
CbfImage parse_cbf(Bytes file);

/// Gives what follows a key in the text at a CBF file's start, as in DECTRIS' line "# Exposure_time 0.1 s" or
/// in "_diffrn_radiation_wavelength.wavelength 1.0". The key "date" gives the line that has only a date.
std::optional<std::string> cbf_header_entry(std::string_view head, std::string_view key);

/// Makes a whole CBF file from its binary section. Throws InputError for an encoding that CBF lacks.
std::vector<std::uint8_t> make_cbf(const CbfImage& image);

}  // namespace scatterd
