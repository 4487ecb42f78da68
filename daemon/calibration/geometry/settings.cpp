#include "daemon/calibration/geometry/settings.hpp"

#include <cmath>

#include "daemon/calibration/geometry/numbers.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

Settings::Settings(const Json& object, std::string what) : what_(std::move(what)) {
  if (!object.is_object() && !object.is_null()) {
    throw InputError("{} must be a JSON object, not {}", what_, shown(object));
  }
  for (const auto& [key, value] : object.items()) {
    const bool is_blank = value.is_string() && value.get_ref<const std::string&>().empty();
    if (!value.is_null() && !is_blank) members_[lowercase(key)] = value;
  }
}

void Settings::alias(const std::string& old_key, const std::string& key) {
  if (has(old_key)) members_.try_emplace(key, take(old_key));
}

Json Settings::take(const std::string& key) {
  auto node = members_.extract(key);
  return node.empty() ? Json() : std::move(node.mapped());
}

std::string Settings::text(const std::string& key) {
  const Json value = take(key);
  if (value.is_null()) return "";
  if (!value.is_string()) refuse(value, key, "text");
  return value.get<std::string>();
}

std::optional<bool> Settings::flag(const std::string& key) {
  const Json value = take(key);
  if (value.is_null()) return std::nullopt;
  if (value.is_number()) return value != 0;
  if (!value.is_boolean()) refuse(value, key, "true or false");
  return value.get<bool>();
}

std::optional<std::array<std::uint32_t, 2>> Settings::pair(const std::string& key) {
  const Json value = take(key);
  if (value.is_null()) return std::nullopt;
  const auto whole = [&](const Json& item) {
    const double given = item.is_number() ? item.get<double>() : 0;
    if (given < 1 || given > max_frame_pixels || given != std::floor(given)) {
      refuse(value, key, "two whole numbers above 0");
    }
    return static_cast<std::uint32_t>(given);
  };
  if (value.is_array() && value.size() == 2) return std::array{whole(value[0]), whole(value[1])};
  return std::array{whole(value), whole(value)};
}

std::optional<double> Settings::as_number(const Json& value, std::string_view key) const {
  if (value.is_null()) return std::nullopt;
  if (value.is_string()) return number_in(value.get<std::string>(), fmt::format("{} in {}", key, what_));
  if (!value.is_number()) refuse(value, key, "a number");
  return value.get<double>();
}

void Settings::refuse_the_rest() const {
  if (members_.empty()) return;
  throw InputError("{} in {} is not supported", quoted_text(members_.begin()->first), what_);
}

void Settings::refuse(const Json& value, std::string_view key, std::string_view wanted) const {
  throw InputError("{} in {} must be {}, not {}", key, what_, wanted, shown(value));
}

}  // namespace scatterd
