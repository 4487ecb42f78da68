#include "daemon/service/page/throttle.hpp"

#include <algorithm>
#include <thread>

#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

constexpr double kept_s = 0.3;
constexpr std::size_t most_kept_bytes = 8 * mebibyte, most_kept = 64;
/// A lane may owe this much rest before it waits, so that the few requests of one refresh go through at once.
constexpr std::chrono::milliseconds credit{250};

}  // namespace

Reply Throttle::paced(Lane& lane, const std::function<Reply()>& answer) {
  if (is_paced_) std::this_thread::sleep_until(lane.rested - credit);
  return worker_.run([&] {
    const Clock::time_point start = Clock::now();
    const auto charge = [&] {
      lane.rested = std::max(lane.rested, start) + (lane.rest + 1) * (Clock::now() - start);
    };
    try {
      Reply reply = answer();
      charge();
      return reply;
    } catch (...) {
      charge();
      throw;
    }
  });
}

Reply Throttle::shared(const Request& request, const std::function<Reply()>& answer) {
  if (!request.query.contains("poll")) return paced(polls_, answer);
  std::size_t bytes = 0;
  for (const Kept& kept : kept_) bytes += kept.reply.body.size();
  for (; !kept_.empty() &&
         (bytes > most_kept_bytes || kept_.size() > most_kept || seconds_since(kept_.front().made) > kept_s);
       kept_.pop_front())
    bytes -= kept_.front().reply.body.size();
  for (const Kept& kept : kept_) {
    if (kept.path == request.path && kept.query == request.query) return kept.reply;
  }
  Reply reply = paced(polls_, answer);
  kept_.push_back({request.path, request.query, Clock::now(), reply});
  return reply;
}

Reply Throttle::pass(const Request& request, const std::function<Reply()>& answer) {
  const bool is_click = request.query.contains("click");
  Lane& lane = is_click ? clicks_ : polls_;
  Reply reply{};
  lane.room.seated([&] {
    const std::lock_guard lock(lane.mutex);
    reply = is_click ? paced(lane, answer) : shared(request, answer);
  });
  return reply;
}

}  // namespace scatterd
