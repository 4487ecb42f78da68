#include "daemon/service/http/route.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "scatterd/time.hpp"

namespace scatterd {

void WaitingRoom::seated(const std::function<void()>& wait) {
  const int number = ++taken_;
  const std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> leave(&taken_,
                                                                             [](auto* taken) { --*taken; });
  if (number > seats_) throw Reply{429, fmt::format("{} requests are waiting already\n", seats_)};
  wait();
}

std::string Request::text(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() ? "" : found->second;
}

double Request::number(const std::string& name, double if_absent, double most) const {
  if (!query.contains(name)) return if_absent;
  const std::string given = text(name);
  double value = 0;
  const auto [stop, error] = std::from_chars(given.data(), given.data() + given.size(), value);
  if (error == std::errc() && stop == given.data() + given.size() && value >= 0 && value <= most)
    return value;
  throw Reply{400, fmt::format("{} must be a number from 0 to {}\n", name, most)};
}

void Request::wait_until(const std::function<bool(double)>& is_done) const {
  constexpr double longest_s = 86400, slice_s = 0.1;
  const double wait_s = number("wait", 0, longest_s);
  const auto start = Clock::now();
  const auto has_time = [&] {
    return !room.is_closed() && !has_client_left() && seconds_since(start) < wait_s;
  };
  if (is_done(0) || !has_time()) return;
  room.seated([&] {
    for (bool done = false; !done && has_time();)
      done = is_done(std::clamp(wait_s - seconds_since(start), 0.0, slice_s));
  });
}

}  // namespace scatterd
