#include "proto/dectris/cbor.hpp"

#include <cbor.h>
#include <fmt/format.h>

#include <array>

#include "proto/json.hpp"
#include "proto/limits.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using Kind = CborItem::Kind;

template <Kind kind, class Number>
void on_number(void* item, Number value) {
  *static_cast<CborItem*>(item) = {.kind = kind, .value = value};
}

template <class Number>
void on_real(void* item, Number value) {
  *static_cast<CborItem*>(item) = {.kind = Kind::real, .real = value};
}

template <Kind kind, class Size>
void on_string(void* item, cbor_data data, Size size) {
  *static_cast<CborItem*>(item) = {.kind = kind, .data = Bytes(data, size)};
}

template <Kind kind, bool indefinite = true>
void on_mark(void* item) {
  *static_cast<CborItem*>(item) = {.kind = kind, .indefinite = indefinite};
}

/// Each fills in the CborItem that it gets as its context. None throws, since C code calls them.
cbor_callbacks make_callbacks() {
  cbor_callbacks on = cbor_empty_callbacks;
  on.uint8 = on_number<Kind::count>;
  on.uint16 = on_number<Kind::count>;
  on.uint32 = on_number<Kind::count>;
  on.uint64 = on_number<Kind::count>;
  on.negint8 = on_number<Kind::negative>;
  on.negint16 = on_number<Kind::negative>;
  on.negint32 = on_number<Kind::negative>;
  on.negint64 = on_number<Kind::negative>;
  on.boolean = on_number<Kind::boolean>;
  on.tag = on_number<Kind::tag>;
  on.array_start = on_number<Kind::array>;
  on.map_start = on_number<Kind::map>;
  on.float2 = on_real;
  on.float4 = on_real;
  on.float8 = on_real;
  on.byte_string = on_string<Kind::bytes>;
  on.string = on_string<Kind::text>;
  on.byte_string_start = on_mark<Kind::bytes>;
  on.string_start = on_mark<Kind::text>;
  on.indef_array_start = on_mark<Kind::array>;
  on.indef_map_start = on_mark<Kind::map>;
  on.indef_break = on_mark<Kind::stop, false>;
  return on;
}

class CborReader {
 public:
  explicit CborReader(Bytes message) : message_(message) {}

  /// Reads the next item but not its children. The `value` of an array or a map is the size that it claims.
  CborItem head() {
    static const cbor_callbacks callbacks = make_callbacks();
    if (++items_ > max_cbor_items) throw InputError("the CBOR is past the limit of {} items", max_cbor_items);
    CborItem item;
    cbor_decoder_result result{.status = CBOR_DECODER_NEDATA};
    if (left() > 0) result = cbor_stream_decode(&message_[at_], left(), &callbacks, &item);
    if (result.status == CBOR_DECODER_ERROR) throw InputError("the CBOR is malformed at byte {}", at_);
    if (result.status != CBOR_DECODER_FINISHED || result.read > left() || item.data.size() > left()) {
      throw InputError("the CBOR is truncated: the item at byte {} passes the end of its {} bytes", at_,
                       message_.size());
    }
    at_ += result.read;
    return item;
  }

  /// Reads the children of `parent`. After a fault it keeps those that were complete.
  void fill(CborItem& parent, std::size_t depth) {
    const bool container = parent.kind == Kind::array || parent.kind == Kind::map;
    if (!container && !parent.indefinite && parent.kind != Kind::tag) return;
    if (depth > max_nesting) throw InputError("the CBOR is nested past the limit of {} levels", max_nesting);
    const std::size_t per_entry = parent.kind == Kind::map ? 2 : 1;
    const std::uint64_t entries = container ? parent.value : 1;
    while (parent.indefinite || parent.items.size() / per_entry < entries) {
      CborItem item = head();
      if (item.kind == Kind::stop && parent.indefinite && parent.items.size() % per_entry == 0) return;
      const bool bad_chunk = !container && parent.indefinite && (item.kind != parent.kind || item.indefinite);
      if (item.kind == Kind::stop || bad_chunk) throw InputError("the CBOR is malformed before byte {}", at_);
      fill(item, depth + 1);
      parent.items.push_back(std::move(item));
    }
  }

  std::size_t left() const { return message_.size() - at_; }

 private:
  Bytes message_;
  std::size_t at_ = 0;
  std::size_t items_ = 0;
};

std::string content_of(const CborItem& string) {
  if (string.data.size() > max_header_bytes) {
    throw InputError("a string of {} bytes is past the limit of {}", string.data.size(), max_header_bytes);
  }
  return string.text();
}

/// Throws InputError for a key with children, whose escaped text would double at each level of nesting.
std::string key_of(const CborItem& key) {
  if (key.kind != Kind::text && !key.items.empty()) throw InputError("a map's key is not a plain value");
  const Json name = to_json(key);
  return name.is_string() ? name.get<std::string>() : dumped(name);
}

}  // namespace

const CborItem* CborItem::find(std::string_view key) const {
  if (kind != Kind::map) return nullptr;
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    const CborItem& name = items[i];
    if (name.kind != Kind::text) continue;
    if (name.indefinite ? name.text() == key : text_of(name.data) == key) return &items[i + 1];
  }
  return nullptr;
}

const CborItem* CborItem::tagged(std::uint64_t tag) const {
  return kind == Kind::tag && value == tag ? items.data() : nullptr;
}

std::string CborItem::text() const {
  std::string whole(text_of(data));
  for (const CborItem& chunk : items) whole += text_of(chunk.data);
  return whole;
}

CborMessage read_cbor_map(Bytes message) {
  CborReader reader(message);
  CborMessage result{reader.head()};
  if (result.map.kind == Kind::tag && result.map.value == cbor_self_describing_tag)
    result.map = reader.head();
  if (result.map.kind != Kind::map) throw InputError("the message is not a CBOR map");
  try {
    reader.fill(result.map, 1);
    if (reader.left() > 0) throw InputError("{} bytes follow the end of the CBOR", reader.left());
  } catch (const InputError& error) {
    result.fault = error.what();
  }
  return result;
}

Json to_json(const CborItem& item) {
  Json result;
  switch (item.kind) {
    case Kind::boolean:
      return item.value != 0;
    case Kind::count:
      return item.value;
    case Kind::negative:
      if (item.value >> 63 != 0) return -1 - static_cast<double>(item.value);
      return -1 - static_cast<std::int64_t>(item.value);
    case Kind::real:
      return item.real;
    case Kind::bytes:
      return fmt::format("{:02x}", fmt::join(bytes_of(content_of(item)), ""));
    case Kind::text:
      return valid_utf8(content_of(item));
    case Kind::tag:
      return to_json(item.items[0]);
    case Kind::array:
      result = Json::array();
      for (const CborItem& element : item.items) result.push_back(to_json(element));
      break;
    case Kind::map:
      result = Json::object();
      for (std::size_t i = 0; i + 1 < item.items.size(); i += 2) {
        result[key_of(item.items[i])] = to_json(item.items[i + 1]);
      }
      break;
    case Kind::null:
    case Kind::stop:
      break;
  }
  return result;
}

template <class Encode, class... Value>
CborWriter& CborWriter::head(Encode encode, Value... value) {
  std::array<std::uint8_t, 9> buffer{};
  out_ += text_of(Bytes(buffer.data(), encode(value..., buffer.data(), buffer.size())));
  return *this;
}

CborWriter& CborWriter::map(std::size_t entries) {
  return head(cbor_encode_map_start, entries);
}

CborWriter& CborWriter::open_map() {
  return head(cbor_encode_indef_map_start);
}

CborWriter& CborWriter::stop() {
  return head(cbor_encode_break);
}

CborWriter& CborWriter::array(std::size_t items) {
  return head(cbor_encode_array_start, items);
}

CborWriter& CborWriter::tag(std::uint64_t number) {
  return head(cbor_encode_tag, number);
}

CborWriter& CborWriter::count(std::uint64_t number) {
  return head(cbor_encode_uint, number);
}

CborWriter& CborWriter::text(std::string_view text) {
  head(cbor_encode_string_start, text.size()).out_ += text;
  return *this;
}

CborWriter& CborWriter::bytes(Bytes bytes) {
  out_.reserve(out_.size() + bytes.size() + 16);
  head(cbor_encode_bytestring_start, bytes.size()).out_ += text_of(bytes);
  return *this;
}

CborWriter& CborWriter::json(const Json& value) {
  Json::to_cbor(value, out_);
  return *this;
}

}  // namespace scatterd
