#include "tools/scatter/tee/tee.hpp"

#include <systemd/sd-daemon.h>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "proto/boundary.hpp"
#include "scatterd/time.hpp"
#include "tools/scatter/tee/distributor.hpp"

namespace scatterd {
namespace {

constexpr int burst = 64;  ///< The most messages that are read between two polls.
constexpr std::chrono::milliseconds longest_poll{50};
constexpr double quiet_s = 0.3;  ///< A stream that is silent for this long has nothing more on its way.
constexpr double copy_drain_s = 1;
constexpr double status_period_s = 1;
constexpr double log_period_s = 10;

struct MessageCounts {
  std::uint64_t received = 0, forwarded = 0, copied = 0, dropped = 0;
  bool operator==(const MessageCounts&) const = default;
};

class Tee {
 public:
  explicit Tee(const TeeOptions& options)
      : options_(options),
        writer_(options.writer.address.empty() ? options.shards : std::vector{options.writer}, "the writer"),
        copy_(options.writer.address.empty() ? std::vector<Endpoint>()
              : options.shards.empty()       ? std::vector{options.copy}
                                             : options.shards,
              "the copy"),
        detector_(zmq::socket_type::pull, {.queue_messages = tee_queue_messages}) {
    detector_.open(options.detector, "the detector");
  }

  bool run() {
    log_info("forwarding {} to {}{}{}", options_.detector.address, writer_.addresses(),
             copy_.addresses().empty() ? "" : ", with a copy at ", copy_.addresses());
    sd_notify(0, "READY=1");
    while (!interrupted()) step();
    sd_notify(0, "STOPPING=1");
    const bool stream_drained = drain_stream();
    const bool writer_drained = drain_writer();
    drain_copy();
    log_info("stopped: {}", summary());
    return stream_drained && writer_drained;
  }

 private:
  bool takes_more() const { return reading_ && writer_.bytes() < options_.writer_bytes; }

  void step() {
    std::vector<zmq::pollitem_t> items{detector_.poll_item(takes_more() ? ZMQ_POLLIN : 0)};
    writer_.add_poll_items(items);
    copy_.add_poll_items(items);
    zmq::poll(items, longest_poll);
    counts_.forwarded += writer_.send();
    counts_.copied += copy_.send();
    if (!takes_more()) last_input_ = Clock::now();  // Silence counts only while the socket is read.
    for (int i = 0; i < burst && takes_more(); ++i) {
      if (!forward_one()) break;
    }
    report();
  }

  bool forward_one() {
    Multipart message = detector_.receive(zmq::recv_flags::dontwait);
    if (message.empty()) return false;
    ++counts_.received;
    last_input_ = Clock::now();
    const bool boundary = is_series_boundary(bytes_of(message[0].to_string_view()));
    writer_.push(message, boundary);
    counts_.forwarded += writer_.send();
    copy_.push(message, boundary);
    counts_.copied += copy_.send();
    counts_.dropped += copy_.trim_to(options_.copy_bytes);
    return true;
  }

  /// Steps until `done`, and returns false if that takes more than `seconds`.
  template <class Done>
  bool step_until(double seconds, Done done) {
    const auto start = Clock::now();
    while (!done()) {
      if (seconds_since(start) > seconds) return false;
      step();
    }
    return true;
  }

  /// The detector does not send a message twice, so the tee reads on until the stream pauses.
  bool drain_stream() {
    last_input_ = Clock::now();
    const auto quiet = [&] { return seconds_since(last_input_) > quiet_s; };
    const bool drained = step_until(quiet_s + options_.drain_s, quiet);
    reading_ = false;
    detector_.raw().close();
    if (!drained) {
      log_error("the stream did not pause within {} s: messages on their way are lost", options_.drain_s);
    }
    return drained;
  }

  bool drain_writer() {
    const bool drained = step_until(options_.drain_s, [&] { return writer_.size() == 0; }) &&
                         writer_.close_within(options_.drain_s);
    if (!drained) {
      log_error("the writer did not take its last messages within {} s: at least {} are lost",
                options_.drain_s, std::max<std::size_t>(1, writer_.size()));
    }
    writer_.close();
    return drained;
  }

  void drain_copy() {
    step_until(copy_drain_s, [&] { return copy_.size() == 0; });
    counts_.dropped += copy_.size();
    copy_.close_within(copy_drain_s);
  }

  std::string summary() const {
    return fmt::format("{} received, {} forwarded, {} copied, {} dropped from the copy", counts_.received,
                       counts_.forwarded, counts_.copied, counts_.dropped);
  }

  void report() {
    if (seconds_since(last_status_) < status_period_s) return;
    last_status_ = Clock::now();
    const std::string status = fmt::format("{}; waiting: {} for the writer, {} for the copy", summary(),
                                           writer_.size(), copy_.size());
    sd_notify(0, ("WATCHDOG=1\nSTATUS=" + status).c_str());
    const bool held_back = reading_ && !takes_more();
    const bool due = seconds_since(last_log_) > log_period_s && (counts_ != logged_ || held_back);
    const bool newly_held_back = !std::exchange(was_held_back_, held_back) && held_back;
    if (!due && !newly_held_back) return;
    if (held_back) {
      log_warning("the writer lags or is absent, so the detector is held back: {}", status);
    } else if (counts_.dropped > logged_.dropped) {
      log_warning("the copy's consumer lags or is absent: {}", status);
    } else {
      log_info("{}", status);
    }
    last_log_ = Clock::now();
    logged_ = counts_;
  }

  TeeOptions options_;
  Distributor writer_;  ///< It loses nothing. Without a writer, it serves the shards.
  Distributor copy_;
  Socket detector_;
  MessageCounts counts_, logged_;
  bool reading_ = true, was_held_back_ = false;
  Clock::time_point last_input_, last_status_, last_log_;
};

}  // namespace

bool run_tee(const TeeOptions& options) {
  catch_interrupts(SecondInterrupt::ignored);
  return Tee(options).run();
}

}  // namespace scatterd
