// Protocols and encodings as users name them.
#pragma once

#include "scatterd/messages.hpp"

namespace scatterd {

/// Gives the names in the order of Protocol.
const std::vector<std::string>& protocol_names();
const std::string& name_of(Protocol protocol);

/// The names that `encoding_named` takes.
std::vector<std::string> encoding_names();

/// These take any letter case, and throw InputError, listing the known names. A whole CBF file is no
/// Encoding, so callers look for "cbf" first.
Protocol protocol_named(std::string_view name);
Encoding encoding_named(std::string_view name);

/// Gives the port on which a DECTRIS detector serves the protocol. The native protocol uses Stream V1's.
inline int usual_port(Protocol protocol) {
  return protocol == Protocol::stream_v2 ? 31001 : 9999;
}

}  // namespace scatterd
