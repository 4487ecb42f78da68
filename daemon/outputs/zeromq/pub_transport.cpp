#include "daemon/outputs/zeromq/pub_transport.hpp"

#include <algorithm>
#include <thread>

#include "daemon/base/log.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr int linger_ms = 1000;
constexpr std::int64_t longest_subscription = 4096;
constexpr std::size_t part_overhead = 160;  // ZeroMQ's and the allocator's records
constexpr double release_s = 0.1;           // for a dropped subscriber's queue to be freed
constexpr double longest_wait_s = 0.5;

/// A message's header, and its claim on the budget until the last subscriber's queue lets go of it.
class Claim {
 public:
  Claim(std::string header, std::size_t bytes, std::atomic<std::size_t>& queued)
      : header_(std::move(header)), bytes_(bytes), queued_(queued) {
    queued_ += bytes_;
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { queued_ -= bytes_; }

  static zmq::message_t into_part(std::unique_ptr<Claim> claim) {
    std::string& header = claim->header_;
    const auto release = [](void*, void* owner) { delete static_cast<Claim*>(owner); };
    return {header.data(), header.size(), release, claim.release()};
  }

 private:
  std::string header_;
  std::size_t bytes_;
  std::atomic<std::size_t>& queued_;
};

}  // namespace

PubTransport::PubTransport(const std::string& address, std::size_t budget_bytes,
                           std::optional<ServerKeys> keys)
    : budget_(budget_bytes),
      gate_(std::move(keys)),
      socket_(gate_.context(), zmq::socket_type::xpub),
      subscribers_(gate_.context(), socket_) {
  gate_.guard(socket_);
  socket_.set(zmq::sockopt::sndhwm, 0);
  socket_.set(zmq::sockopt::xpub_verbose, 1);
  socket_.set(zmq::sockopt::linger, linger_ms);
  socket_.set(zmq::sockopt::maxmsgsize, longest_subscription);
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::ipv6, address.starts_with("tcp://["));
  try {
    socket_.bind(address);
  } catch (const zmq::error_t& error) {
    throw InputError("publish.bind: cannot bind {}: {}", address, error.what());
  }
}

void PubTransport::update() {
  subscribers_.update();
  // XPUB passes on each subscription to a prefix (1), but only the last one to leave it (0).
  zmq::message_t change;
  while (socket_.recv(change, zmq::recv_flags::dontwait)) {
    const std::string_view text = change.to_string_view();
    if (text.starts_with('\1')) {
      prefixes_.emplace(text.substr(1));
      log_info("a new subscription to {}", text.size() == 1 ? "everything" : quoted_text(text.substr(1)));
    }
    if (text.starts_with('\0')) prefixes_.erase(std::string(text.substr(1)));
  }
}

bool PubTransport::wanted(std::string_view topic) const {
  return std::ranges::any_of(prefixes_, [&](const std::string& prefix) { return topic.starts_with(prefix); });
}

void PubTransport::drop_slowest() {
  if (seconds_since(last_drop_) < release_s || !subscribers_.drop_slowest()) return;
  last_drop_ = Clock::now();
  log_warning("disconnected a subscriber that does not keep up; {} MiB were waiting", queued_ >> 20);
}

bool PubTransport::make_room() {
  // Acting below the budget gives the memory time to come back, so that as a rule nobody waits.
  if (queued_ > budget_ / 4 * 3) drop_slowest();
  const auto start = Clock::now();
  while (queued_ > budget_ && !jammed_ && seconds_since(start) < longest_wait_s) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    update();
    if (queued_ > budget_) drop_slowest();
  }
  jammed_ = queued_ > budget_;
  return !jammed_;
}

void PubTransport::send(const std::string& topic, std::string header, std::vector<zmq::message_t> arrays) {
  std::size_t bytes = topic.size() + header.capacity() + (arrays.size() + 2) * part_overhead;
  for (const zmq::message_t& array : arrays) bytes += array.size();
  if (queued_ > budget_ / 16) subscribers_.charge(bytes);

  std::vector<zmq::message_t> parts;
  parts.emplace_back(topic);
  parts.push_back(Claim::into_part(std::make_unique<Claim>(std::move(header), bytes, queued_)));
  std::ranges::move(arrays, std::back_inserter(parts));
  for (zmq::message_t& part : parts) {
    socket_.send(part, &part == &parts.back() ? zmq::send_flags::none : zmq::send_flags::sndmore);
  }
}

}  // namespace scatterd
