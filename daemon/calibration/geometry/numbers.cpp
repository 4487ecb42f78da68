#include "daemon/calibration/geometry/numbers.hpp"

#include <charconv>
#include <cmath>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

double number_in(std::string_view text, std::string_view what) {
  text = trimmed(text);
  const std::string_view digits = text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  const char* const end = digits.data() + digits.size();
  double value = 0;
  const auto result = std::from_chars(digits.data(), end, value);
  if (result.ec == std::errc() && result.ptr == end && std::isfinite(value)) return value;
  throw InputError("{} is {}, not a plain number{}", what, quoted_text(text),
                   text.find(',') == std::string_view::npos ? "" : "; write a decimal point, and no comma");
}

}  // namespace scatterd
