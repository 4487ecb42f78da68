#pragma once

#include <array>
#include <map>

#include "proto/json.hpp"

namespace scatterd {

/// The members of a JSON object that pyFAI wrote, by their names in lower case. Reading a member removes it,
/// so that `refuse_the_rest` can report those that nobody read. Null and empty text count as absent. A value
/// of the wrong type throws InputError.
class Settings {
 public:
  /// `object` may be null. `what` names it in errors.
  Settings(const Json& object, std::string what);

  bool has(const std::string& key) const { return members_.contains(key); }

  /// Accepts `old_key` as another spelling of `key`. If both are present, `key` wins.
  void alias(const std::string& old_key, const std::string& key);

  Json take(const std::string& key);
  std::string text(const std::string& key);
  std::optional<bool> flag(const std::string& key);
  std::optional<double> number(const std::string& key) { return as_number(take(key), key); }

  /// Two whole numbers above 0, or one that stands for both.
  std::optional<std::array<std::uint32_t, 2>> pair(const std::string& key);

  /// Converts a value that was read from `key`, or an element of one. Older files hold numbers as text.
  std::optional<double> as_number(const Json& value, std::string_view key) const;

  void refuse_the_rest() const;

 private:
  [[noreturn]] void refuse(const Json& value, std::string_view key, std::string_view wanted) const;

  std::string what_;
  std::map<std::string, Json> members_;
};

}  // namespace scatterd
