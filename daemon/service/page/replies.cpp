#include "daemon/service/page/replies.hpp"

#include <fmt/core.h>

#include "daemon/base/numbers.hpp"

namespace scatterd {

Reply json_reply(const Json& json) {
  return {200, dumped(json), json_text};
}

Reply numbers_reply(Json description, std::span<const double> numbers, bool is_picture) {
  description["bytes"] = is_picture ? sizeof(float) : sizeof(double);
  std::string head = dumped(description);
  constexpr std::size_t prefix = sizeof(std::uint32_t);
  head.resize(round_up(prefix + head.size(), sizeof(double)) - prefix, ' ');
  const std::uint32_t length = to_u32(head.size());
  std::string body = std::string(text_of(bytes_of(std::span(&length, 1)))) + head;
  if (is_picture) {
    const std::vector<float> narrow(numbers.begin(), numbers.end());
    body += text_of(bytes_of(std::span(narrow)));
  } else {
    body += text_of(bytes_of(numbers));
  }
  return {200, std::move(body), binary_data};
}

Reply thumbnail_reply(Json description, const Thumbnail& thumbnail, Shape frame) {
  description.update({{"rows", thumbnail.shape.rows},
                      {"columns", thumbnail.shape.columns},
                      {"top", thumbnail.top},
                      {"left", thumbnail.left},
                      {"side", thumbnail.side},
                      {"height", frame.rows},
                      {"width", frame.columns}});
  return numbers_reply(std::move(description), thumbnail.pairs, true);
}

std::uint64_t whole_parameter(const Request& request, const std::string& name, std::uint64_t if_absent,
                              std::uint64_t least, std::uint64_t most) {
  const auto number = static_cast<std::uint64_t>(
      request.number(name, static_cast<double>(if_absent), static_cast<double>(most)));
  if (number < least) throw Reply{400, fmt::format("{} must be at least {}\n", name, least)};
  return number;
}

Viewport viewport_of(const Request& request) {
  constexpr std::uint64_t beyond = std::uint64_t{1} << 31, longest_side = 1024;
  const Shape usual = Viewport().most;
  return {whole_parameter(request, "top", 0),
          whole_parameter(request, "bottom", beyond),
          whole_parameter(request, "left", 0),
          whole_parameter(request, "right", beyond),
          {to_u32(whole_parameter(request, "height", usual.rows, 1, longest_side)),
           to_u32(whole_parameter(request, "width", usual.columns, 1, longest_side))}};
}

}  // namespace scatterd
