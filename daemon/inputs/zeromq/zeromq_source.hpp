#pragma once

#include <map>

#include "daemon/inputs/source.hpp"

namespace scatterd {

class Branch;

/// The sockets that the detectors of one daemon have opened so far. The key is an address, and which of a
/// detector's inputs with that address it is. The value lists the ways to the further detectors that read it.
using OpenSockets = std::map<std::pair<std::string, std::size_t>, std::vector<std::shared_ptr<Branch>>*>;

/// Makes a source for each of the `inputs`. It has a PULL socket, unless another detector has that among the
/// `open` ones. The frames' `shape`, if it is known, sets how many messages may wait in a socket. Throws
/// InputError if an address or a key cannot be used.
Sources make_zeromq_sources(const Config& config, std::span<const InputConfig> inputs,
                            std::optional<Shape> shape, OpenSockets& open);

/// Does the same for the inputs that bring late values for all detectors, and nothing else.
Sources make_value_sources(const Config& config, std::span<const InputConfig> inputs, OpenSockets& open);

}  // namespace scatterd
