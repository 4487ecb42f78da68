#include "proto/names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "proto/codecs/codecs.hpp"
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

std::vector<std::string> encoding_names() {
  std::vector<std::string> names;
  for (const Codec& codec : codecs()) {
    if (codec.native) names.emplace_back(codec.name);
  }
  return names;
}

Encoding encoding_named(std::string_view name) {
  const auto found = std::ranges::find(codecs(), std::string_view(lowercase(name)), &Codec::name);
  if (found != codecs().end() && found->native) return static_cast<Encoding>(found - codecs().begin());
  std::vector<std::string> names = encoding_names();
  names.insert(std::ranges::find(names, "byte_offset") + 1, "cbf");
  throw InputError("the encoding {} is none of {} and {}", quoted_text(name),
                   fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace scatterd
