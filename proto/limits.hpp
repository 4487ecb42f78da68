// What an input message may hold. proto/README.md states the same figures.
#pragma once

#include <cstddef>

namespace scatterd {

inline constexpr std::size_t max_header_bytes = std::size_t{8} << 20;  ///< Of a JSON part, or of `meta`.
inline constexpr std::size_t max_nesting = 64;                         ///< Of JSON and of CBOR.
inline constexpr std::size_t max_cbor_items = 1'000'000;
inline constexpr std::size_t max_series_name_bytes = 1024;
inline constexpr std::size_t max_frame_text_bytes = 4096;  ///< A longer `source` or `error` is cut.
inline constexpr std::size_t max_frames_per_message = 65'536;
inline constexpr std::size_t max_values_per_message = 1024;  ///< Names that the config does not have.

}  // namespace scatterd
