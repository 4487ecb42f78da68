// CBOR (RFC 8949) through libcbor's streaming calls, which copy no strings.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

struct CborItem {
  enum class Kind : std::uint8_t { null, boolean, count, negative, real, bytes, text, array, map, tag, stop };

  Kind kind = Kind::null;
  bool indefinite = false;  ///< Its `items` ran up to a stop code; those of a string are its chunks.
  std::uint64_t value = 0;  ///< A count, a truth value, a tag's number, or n of the negative number -1 - n.
  double real = 0;
  Bytes data;                   ///< A string's bytes, inside the message.
  std::vector<CborItem> items;  ///< A map's are key, value, key, value. A tag has one.

  const CborItem* find(std::string_view key) const;  ///< Null if this is no map, or lacks the key.
  const CborItem* tagged(std::uint64_t tag) const;   ///< The item under this tag, or null.
  bool is_array_of(std::size_t size) const { return kind == Kind::array && items.size() == size; }
  std::string text() const;  ///< The content of a string, as it came.
};

struct CborMessage {
  CborItem map;
  std::string fault;  ///< If not empty, `map` has only the entries before this fault.
};

/// Reads a map, with or without the self-describing tag. Throws InputError if it is something else.
CborMessage read_cbor_map(Bytes message);

/// Tags are dropped, byte strings become hexadecimal text, and keys become text.
nlohmann::json to_json(const CborItem& item);

class CborWriter {
 public:
  CborWriter& map(std::size_t entries);
  CborWriter& open_map();  ///< Starts a map that `stop` ends.
  CborWriter& stop();
  CborWriter& array(std::size_t items);
  CborWriter& tag(std::uint64_t number);
  CborWriter& count(std::uint64_t number);
  CborWriter& text(std::string_view text);
  CborWriter& bytes(Bytes bytes);
  CborWriter& json(const nlohmann::json& value);

  std::string take() { return std::move(out_); }

 private:
  template <class Encode, class... Value>
  CborWriter& head(Encode encode, Value... value);

  std::string out_;
};

inline constexpr std::uint64_t cbor_date_tag = 0;
inline constexpr std::uint64_t cbor_self_describing_tag = 55799;

}  // namespace scatterd
