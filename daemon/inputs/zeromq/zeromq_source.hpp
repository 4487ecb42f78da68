#pragma once

#include "daemon/inputs/source.hpp"

namespace scatterd {

/// Makes a source with a PULL socket for each of the `inputs`. The frames' `shape`, if it is known, sets how
/// many messages may wait in a socket. Throws InputError if an address or a key cannot be used.
Sources make_zeromq_sources(const Config& config, std::span<const InputConfig> inputs,
                            std::optional<Shape> shape);

}  // namespace scatterd
