#include "daemon/outputs/zeromq/pub_transport.hpp"

#include <algorithm>
#include <thread>

#include "daemon/base/log.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::int64_t longest_subscription = 4096;
constexpr std::size_t part_overhead = 160;  // The bytes that ZeroMQ and malloc add to each part.
constexpr double release_s = 0.1;           // The time in which a dropped subscriber's queue is freed.
constexpr double longest_wait_s = 0.5;

/// Owns a message's header, and counts the message's bytes as queued until ZeroMQ releases the header, which
/// it does when no subscriber's queue holds the message any more.
class QueuedHeader {
 public:
  QueuedHeader(std::string header, std::size_t bytes, std::atomic<std::size_t>& queued_bytes)
      : header_(std::move(header)), bytes_(bytes), queued_bytes_(queued_bytes) {
    queued_bytes_ += bytes_;
  }
  QueuedHeader(const QueuedHeader&) = delete;
  QueuedHeader& operator=(const QueuedHeader&) = delete;
  ~QueuedHeader() { queued_bytes_ -= bytes_; }

  static zmq::message_t into_part(std::unique_ptr<QueuedHeader> queued) {
    std::string& header = queued->header_;
    const auto release = [](void*, void* owner) { delete static_cast<QueuedHeader*>(owner); };
    return {header.data(), header.size(), release, queued.release()};
  }

 private:
  std::string header_;
  std::size_t bytes_;
  std::atomic<std::size_t>& queued_bytes_;
};

}  // namespace

PubTransport::PubTransport(const std::string& address, std::size_t budget_bytes,
                           std::optional<ServerKeys> keys)
    : budget_(budget_bytes),
      socket_(zmq::socket_type::xpub, {.queue_messages = 0,
                                       .linger_ms = 1000,
                                       .max_part_bytes = longest_subscription,
                                       .server_keys = std::move(keys)}),
      subscribers_(socket_) {
  socket_.raw().set(zmq::sockopt::xpub_verbose, 1);
  socket_.open({address, true}, "publish.bind");
}

void PubTransport::update() {
  subscribers_.update();
  // XPUB reports every subscription to a prefix (byte 1), but only the last unsubscription (byte 0).
  zmq::message_t change;
  while (socket_.raw().recv(change, zmq::recv_flags::dontwait)) {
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
  log_warning("disconnected a subscriber that does not keep up; {} MiB were waiting", queued_bytes_ >> 20);
}

bool PubTransport::make_room() {
  // Dropping before the budget is reached gives the memory time to be freed, so that sending rarely waits.
  if (queued_bytes_ > budget_ / 4 * 3) drop_slowest();
  const auto start = Clock::now();
  while (queued_bytes_ > budget_ && !full_ && seconds_since(start) < longest_wait_s) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    update();
    if (queued_bytes_ > budget_) drop_slowest();
  }
  full_ = queued_bytes_ > budget_;
  return !full_;
}

void PubTransport::send(const std::string& topic, std::string header, Multipart arrays) {
  std::size_t bytes = topic.size() + header.capacity() + (arrays.size() + 2) * part_overhead;
  for (const zmq::message_t& array : arrays) bytes += array.size();
  if (queued_bytes_ > budget_ / 16) subscribers_.add_backlog(bytes);

  Multipart parts;
  parts.emplace_back(topic);
  parts.push_back(
      QueuedHeader::into_part(std::make_unique<QueuedHeader>(std::move(header), bytes, queued_bytes_)));
  std::ranges::move(arrays, std::back_inserter(parts));
  socket_.send(parts);
}

}  // namespace scatterd
