#include "proto/dectris/dates.hpp"

#include <array>
#include <charconv>
#include <ctime>

namespace scatterd {

std::optional<double> parse_date(const std::string& text, bool may_be_local) {
  std::tm calendar{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &calendar);
  if (rest == nullptr) return std::nullopt;
  const char* const end = text.data() + text.size();
  double fraction = 0;
  if (*rest == '.') rest = std::from_chars(rest, end, fraction, std::chars_format::fixed).ptr;
  calendar.tm_isdst = -1;
  if (rest == end && may_be_local) return static_cast<double>(std::mktime(&calendar)) + fraction;
  std::tm zone{};
  if (strptime(rest, "%z", &zone) != end) return std::nullopt;
  return static_cast<double>(timegm(&calendar) - zone.tm_gmtoff) + fraction;
}

std::string format_date(double time) {
  const auto seconds = static_cast<std::time_t>(time);
  std::tm calendar{};
  gmtime_r(&seconds, &calendar);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &calendar)};
}

}  // namespace scatterd
