#include "proto/names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

const std::vector<std::string>& protocol_names() {
  static const std::vector<std::string> names{"native", "stream_v2", "stream_v1"};
  return names;
}

const std::string& name_of(Protocol protocol) {
  return protocol_names().at(static_cast<std::size_t>(protocol));
}

Protocol protocol_named(std::string_view name) {
  const std::vector<std::string>& names = protocol_names();
  const auto found = std::ranges::find(names, lowercase(name));
  if (found != names.end()) return static_cast<Protocol>(found - names.begin());
  throw InputError("the protocol {} is none of {}", quoted_text(name), fmt::join(names, ", "));
}

Encoding encoding_named(std::string_view name) {
  const std::string lower = lowercase(name);
  for (const Encoding known : {Encoding::raw, Encoding::byte_offset, Encoding::bslz4, Encoding::lz4}) {
    if (lower == name_of(known)) return known;
  }
  throw InputError("the encoding {} is none of raw, byte_offset, cbf, bslz4 and lz4", quoted_text(name));
}

}  // namespace scatterd
