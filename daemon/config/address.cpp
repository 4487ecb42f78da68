#include "daemon/config/address.hpp"

#include <charconv>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

struct HostAndPort {
  std::string_view host;
  std::uint16_t port = 0;
};

std::optional<HostAndPort> split_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) return std::nullopt;
  HostAndPort address{text.substr(0, colon)};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, address.port);
  if (error != std::errc() || stop != end || address.port == 0) return std::nullopt;
  if (address.host.find_first_of("/ ") != std::string_view::npos) return std::nullopt;
  return address;
}

}  // namespace

Endpoint parse_endpoint(std::string_view text, bool bind, std::string_view place) {
  constexpr std::size_t scheme_size = 6;
  text = trimmed(text);
  const std::string scheme = lowercase(text.substr(0, scheme_size));
  const std::string rest(text.substr(scheme.size()));
  if (scheme == "ipc://" && !rest.empty()) return {scheme + rest, bind};
  const auto address = split_address(rest);
  if (scheme != "tcp://" || !address) {
    throw InputError("{} must be tcp://HOST:PORT, with a port from 1 to 65535, or ipc://PATH, not {}", place,
                     quoted_text(text));
  }
  if (!bind && address->host == "*") throw InputError("{} needs the sender's host; * is for bind", place);
  // ZeroMQ does not resolve host names when it binds.
  if (bind && lowercase(address->host) == "localhost") {
    return {fmt::format("tcp://127.0.0.1:{}", address->port), bind};
  }
  return {scheme + rest, bind};
}

StatsConfig parse_listen_address(std::string_view text, std::string_view place) {
  const auto address = split_address(trimmed(text));
  if (!address) {
    throw InputError("{} must be HOST:PORT, with a port from 1 to 65535, not {}", place, quoted_text(text));
  }
  std::string_view host = address->host;
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host == "*" ? "0.0.0.0" : host), address->port};
}

}  // namespace scatterd
