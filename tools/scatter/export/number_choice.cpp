#include "tools/scatter/export/number_choice.hpp"

#include <algorithm>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

NumberChoice::NumberChoice(std::uint64_t first, std::optional<std::uint64_t> end, std::uint64_t every) {
  ranges_.clear();
  if (!end || *end > first) ranges_.push_back({first, end ? *end - 1 : no_end, every});
}

NumberChoice::NumberChoice(std::string_view list, std::string_view option) : is_list_(true) {
  if (lowercase(trimmed(list)) == "all") {
    is_list_ = false;
    return;
  }
  ranges_.clear();
  for (std::size_t at = 0; at <= list.size();) {
    const std::string_view item = list.substr(at, list.find(',', at) - at);
    at += item.size() + 1;
    const auto fault = [&](std::string_view what) {
      return InputError("{} has {}, which {}; write a list such as 0,5,10-20,100-200:10", option,
                        quoted_text(item), what);
    };
    const auto number = [&](std::string_view text) {
      text = trimmed(text);
      if (text.empty() || !std::ranges::all_of(text, is_digit)) throw fault("is no number and no range");
      return whole_number(text, fmt::format("a number in {}", option));
    };
    const std::size_t colon = item.find(':');
    const std::string_view ends = item.substr(0, colon);
    const std::size_t dash = ends.find('-');
    const bool has_step = colon != std::string_view::npos, is_range = dash != std::string_view::npos;
    if (has_step && !is_range) throw fault("has a step but no range");
    Range range{number(ends.substr(0, dash)), no_end, has_step ? number(item.substr(colon + 1)) : 1};
    if (!is_range) range.last = range.first;
    if (is_range && !trimmed(ends.substr(dash + 1)).empty()) range.last = number(ends.substr(dash + 1));
    if (range.last < range.first) throw fault("runs backwards");
    if (range.step == 0) throw fault("has a step of 0");
    ranges_.push_back(range);
  }
}

std::optional<std::uint64_t> NumberChoice::Range::next(std::uint64_t from) const {
  if (from <= first) return first;
  const std::uint64_t steps = (from - first - 1) / step + 1;
  if (steps > (last - first) / step) return std::nullopt;
  return first + steps * step;
}

std::optional<std::uint64_t> NumberChoice::next(std::uint64_t from) const {
  std::optional<std::uint64_t> lowest;
  for (const Range& range : ranges_) {
    if (const auto own = range.next(from); own && (!lowest || *own < *lowest)) lowest = own;
  }
  return lowest;
}

bool NumberChoice::has_all() const {
  return std::ranges::any_of(ranges_, [](const Range& range) {
    return range.first == 0 && range.last == no_end && range.step == 1;
  });
}

std::optional<std::uint64_t> NumberChoice::named_from(std::uint64_t length) const {
  for (const Range& range : ranges_) {
    const auto number = range.next(length);
    if (is_list_ && number && (range.last != no_end || *number == range.first)) return number;
  }
  return std::nullopt;
}

}  // namespace scatterd
