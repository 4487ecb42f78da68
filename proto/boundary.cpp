#include "proto/boundary.hpp"

#include "proto/dectris/cbor.hpp"
#include "proto/json.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// A CBOR map or tag begins with a byte in this range; JSON text does not, even with a BOM.
bool is_cbor(Bytes part) {
  return !part.empty() && part[0] >= 0xA0 && part[0] < 0xE0;
}

std::string type_of(Bytes part) {
  if (is_cbor(part)) {
    const CborMessage message = read_cbor_map(part);
    const CborItem* type = message.map.find("type");
    return type != nullptr ? type->text() : "";
  }
  const Json header = parse_json_object(part, "the header");
  return lowercase(text_member(header, header.contains("htype") ? "htype" : "type"));
}

}  // namespace

bool is_series_boundary(Bytes first_part) {
  try {
    const std::string type = type_of(first_part);
    return type == "start" || type == "end" || type.starts_with("dheader") || type.starts_with("dseries_end");
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace scatterd
