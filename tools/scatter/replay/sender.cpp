#include "tools/scatter/replay/sender.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "proto/codecs/codecs.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/replay/push_socket.hpp"

namespace scatterd {
namespace {

using namespace std::chrono_literals;

constexpr auto poll_period = 5ms;
constexpr auto longest_catch_up = 100ms;  ///< A longer stall is not made up for by a burst.
constexpr auto longest_sleep = 100ms;
constexpr double notice_after_s = 1;
constexpr double timeout_after_interrupt_s = 3;
constexpr std::size_t message_overhead = 512;  ///< About what a queued message takes beside its parts.

Dtype unsigned_like(Dtype dtype) {
  if (dtype == Dtype::float32)
    throw InputError("Stream V1 and V2 cannot carry floats; use the native protocol");
  return size_of(dtype) == 1 ? Dtype::uint8 : size_of(dtype) == 2 ? Dtype::uint16 : Dtype::uint32;
}

}  // namespace

FrameFormat carried_format(Protocol protocol, const FrameFormat& format) {
  const Encoding encoding = format.encoding;
  const Encoding detectors_lz4 = protocol == Protocol::stream_v1 ? Encoding::lz4_block : Encoding::lz4;
  const bool is_of_detectors = encoding == Encoding::raw || encoding == detectors_lz4 ||
                               (protocol == Protocol::stream_v2 && encoding == Encoding::bszstd);
  const bool carried = protocol == Protocol::native ? codec_of(encoding).native : is_of_detectors;
  return {format.shape, protocol == Protocol::native ? format.dtype : unsigned_like(format.dtype),
          carried ? encoding : Encoding::bslz4};
}

std::vector<std::uint8_t> converted_frame(const FrameFormat& from, Bytes data, const FrameFormat& to) {
  std::vector<std::uint8_t> pixels = decode_frame(from, data);
  if (from.dtype != to.dtype) {
    const std::size_t size = size_of(from.dtype);
    for (std::size_t at = 0; at < pixels.size(); at += size) {
      if (pixels[at + size - 1] >= 0x80) std::fill_n(&pixels[at], size, 0xFF);
    }
  }
  return encode_frame(to, pixels);
}

/// Counts the bytes of the messages that ZeroMQ holds. Its I/O threads release them.
struct Sender::SendQueue {
  /// One message, for as long as ZeroMQ holds a part of it.
  struct QueuedMessage {
    QueuedMessage(std::shared_ptr<SendQueue> into, Parts its_parts, std::shared_ptr<const void> its_owner)
        : queue(std::move(into)), parts(std::move(its_parts)), owner(std::move(its_owner)) {
      const std::lock_guard lock(queue->mutex);
      queue->bytes += bytes_in(parts) + message_overhead;
    }
    QueuedMessage(const QueuedMessage&) = delete;
    QueuedMessage& operator=(const QueuedMessage&) = delete;
    ~QueuedMessage() {
      const std::lock_guard lock(queue->mutex);
      queue->bytes -= bytes_in(parts) + message_overhead;
      if (queue->bytes <= queue->awaited_bytes) queue->shrunk.notify_one();
    }

    std::shared_ptr<SendQueue> queue;
    Parts parts;
    std::shared_ptr<const void> owner;
  };

  std::size_t size() {
    const std::lock_guard lock(mutex);
    return bytes;
  }

  /// Waits for at most `poll_period`, and says whether the queue has shrunk to `level`.
  bool wait_until_at_most(std::size_t level) {
    std::unique_lock lock(mutex);
    awaited_bytes = level;
    return shrunk.wait_for(lock, poll_period, [&] { return bytes <= level; });
  }

  std::mutex mutex;
  std::condition_variable shrunk;
  std::size_t bytes = 0, awaited_bytes = 0;
};

Sender::Sender(const SenderOptions& options)
    : options_(options),
      encoder_(make_encoder(options.protocol, options.names)),
      queue_(std::make_shared<SendQueue>()) {
  if (options.links.empty())
    throw InputError("there is nowhere to send to: give --connect or --bind an address");
  if (options.rate != 0 && !(options.rate >= 1e-6 && std::isfinite(options.rate))) {
    throw InputError("the rate must be a positive number of frames a second, or 0 for no limit");
  }
  for (const Endpoint& endpoint : options.links)
    links_.push_back(std::make_unique<PushSocket>(endpoint, options.keys));
}

Sender::~Sender() = default;

/// Calls `done` until it is true. It must block for a moment before it returns false.
template <class Done>
void Sender::wait_until(Done done) {
  Clock::time_point last_progress = Clock::now();
  bool noticed = false;
  for (std::size_t queued = queue_->size(); !done();) {
    if (const std::size_t now = queue_->size(); std::exchange(queued, now) != now)
      last_progress = Clock::now();
    if (interrupted() && seconds_since(last_progress) > timeout_after_interrupt_s) {
      throw std::runtime_error("interrupted before a receiver had taken everything");
    }
    const auto unconnected =
        std::ranges::find_if(links_, [](const auto& link) { return !link->has_receiver(); });
    if (unconnected != links_.end() && seconds_since(last_progress) > notice_after_s &&
        !std::exchange(noticed, true)) {
      log_info("waiting for a receiver at {}", (*unconnected)->address());
    }
  }
}

void Sender::poll_links(bool mid_stream) {
  last_poll_ = Clock::now();
  for (const std::unique_ptr<PushSocket>& link : links_) {
    if (link->refresh() == 0 || !mid_stream) continue;
    lost_link_ = link->address();
    log_warning("the receiver at {} went away; frames on their way to it may be lost", lost_link_);
  }
}

void Sender::pace(std::size_t frames) {
  if (options_.rate == 0) return;
  if (due_ < Clock::now() - longest_catch_up) due_ = Clock::now();
  while (Clock::now() < due_ && !interrupted()) {
    std::this_thread::sleep_until(std::min(due_, Clock::now() + longest_sleep));
  }
  due_ += duration_of(static_cast<double>(frames) / options_.rate);
}

void Sender::push(Parts parts, const std::shared_ptr<const void>& owner) {
  if (queue_->size() > options_.queue_bytes) {
    wait_until([&] {
      poll_links(true);
      return queue_->wait_until_at_most(options_.queue_bytes - options_.queue_bytes / 8);
    });
  }
  const auto entry = std::make_shared<const SendQueue::QueuedMessage>(queue_, std::move(parts), owner);
  PushSocket& link = *links_[messages_++ % links_.size()];
  if (link.send(entry->parts, entry)) return;
  wait_until([&] {
    std::this_thread::sleep_for(poll_period);
    poll_links(true);
    return link.send(entry->parts, entry);
  });
}

void Sender::send(const Message& message, const std::shared_ptr<const void>& owner) {
  if (messages_ == 0) {
    wait_until([&] {
      std::this_thread::sleep_for(poll_period);
      poll_links(false);
      return std::ranges::all_of(links_, [](const auto& link) { return link->has_receiver(); });
    });
  }
  if (!in_series_ || Clock::now() - last_poll_ > poll_period) poll_links(in_series_);
  in_series_ = !std::holds_alternative<EndMessage>(message);
  if (const auto* frames = std::get_if<FramesMessage>(&message)) pace(frames->frames.size());
  for (Parts& parts : encoder_->encode(message)) push(std::move(parts), owner);
}

void Sender::finish() {
  // A receiver may disconnect once it has the last message. If it does so while the queue is stalled, frames
  // are lost.
  bool stalled = false;
  wait_until([&] {
    const std::size_t before = queue_->size();
    const bool empty = queue_->wait_until_at_most(0);
    if (empty && stalled) std::this_thread::sleep_for(poll_period);  // lets a disconnection be reported
    poll_links(stalled);
    stalled = !empty && queue_->size() == before;
    return empty;
  });
  // ZeroMQ lets go of a message just before it writes the last bytes, so the kernel is asked twice.
  int flushed = 0;
  wait_until([&] {
    std::this_thread::sleep_for(poll_period);
    poll_links(false);
    flushed =
        std::ranges::all_of(links_, [](const auto& link) { return link->is_flushed(); }) ? flushed + 1 : 0;
    return flushed == 2;
  });
  for (const std::unique_ptr<PushSocket>& link : links_) link->close_gently();
  if (!lost_link_.empty()) {
    throw std::runtime_error(fmt::format("the receiver at {} went away in mid-stream, so frames may be lost",
                                         std::exchange(lost_link_, {})));
  }
}

}  // namespace scatterd
