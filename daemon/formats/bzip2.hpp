#pragma once

#include "daemon/formats/extent.hpp"

namespace scatterd {

/// Unpacks bzip2 data of one or more streams. Throws InputError if it is damaged or gives more than `limit`
/// bytes.
std::vector<std::uint8_t> unpack_bzip2(Bytes packed, std::size_t limit);

}  // namespace scatterd
