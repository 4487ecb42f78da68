#include "daemon/tee/tee.hpp"

#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <zmq_addon.hpp>

#include "daemon/base/log.hpp"
#include "daemon/base/time.hpp"
#include "daemon/tee/backlog.hpp"
#include "proto/boundary.hpp"
#include "proto/error.hpp"

namespace scatterd {
namespace {

/// ZeroMQ bounds its queues in messages, so they are kept short and the backlogs do the buffering.
constexpr int queued_messages = 8;
constexpr int burst = 64;  ///< Messages between looks at the clock and the signals.
constexpr std::chrono::milliseconds longest_poll{50};
constexpr double quiet_s = 0.3;  ///< A stream this long silent has nothing more on its way.
constexpr double copy_drain_s = 1;
constexpr double status_period_s = 1;
constexpr double log_period_s = 10;

/// SIGTERM and SIGINT as a descriptor to poll, so that they interrupt no call.
class StopSignals {
 public:
  StopSignals() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    descriptor_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "signalfd");
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  bool take() const {
    signalfd_siginfo signal{};
    return read(descriptor_, &signal, sizeof signal) > 0;
  }

 private:
  int descriptor_;
};

/// A socket with an I/O thread of its own, so that the copy's traffic never queues before the writer's.
struct Link {
  Link(zmq::socket_type type, const Endpoint& endpoint, std::string_view role) : socket(context, type) {
    socket.set(zmq::sockopt::sndhwm, queued_messages);
    socket.set(zmq::sockopt::rcvhwm, queued_messages);
    socket.set(zmq::sockopt::linger, 0);
    // Not ZeroMQ's heartbeats, which cut a link that is merely held back.
    socket.set(zmq::sockopt::tcp_keepalive, 1);
    socket.set(zmq::sockopt::tcp_keepalive_idle, 30);
    socket.set(zmq::sockopt::tcp_keepalive_intvl, 10);
    socket.set(zmq::sockopt::ipv6, endpoint.address.starts_with("tcp://["));
    try {
      endpoint.bind ? socket.bind(endpoint.address) : socket.connect(endpoint.address);
    } catch (const zmq::error_t& error) {
      throw InputError("cannot {} {} for the {}: {}", endpoint.bind ? "bind" : "connect to", endpoint.address,
                       role, error.what());
    }
  }

  /// An item that is not wanted, or whose socket is closed, never fires.
  zmq::pollitem_t poll_item(bool wanted, short event) {
    return {wanted ? socket.handle() : nullptr, -1, event, 0};
  }

  /// Gives whether what ZeroMQ still held went out within `seconds`.
  bool close_within(double seconds) {
    const auto start = Clock::now();
    socket.set(zmq::sockopt::linger, static_cast<int>(1e3 * seconds) + 2);
    socket.close();
    context.close();
    return seconds_since(start) < seconds;
  }

  zmq::context_t context;
  zmq::socket_t socket;
};

struct Counts {
  std::uint64_t received = 0, forwarded = 0, copied = 0, dropped = 0;
  bool operator==(const Counts&) const = default;
};

class Tee {
 public:
  explicit Tee(const TeeOptions& options)
      : options_(options),
        writer_(zmq::socket_type::push, options.writer, "writer"),
        copy_(zmq::socket_type::push, options.copy, "copy"),
        detector_(zmq::socket_type::pull, options.detector, "detector") {}

  bool run() {
    log_info("forwarding {} to the writer at {}, with a copy at {}", options_.detector.address,
             options_.writer.address, options_.copy.address);
    sd_notify(0, "READY=1");
    while (!stopped_) step();
    sd_notify(0, "STOPPING=1");
    const bool stream_drained = drain_stream();
    const bool writer_drained = drain_writer();
    drain_copy();
    log_info("stopped: {}", summary());
    return stream_drained && writer_drained;
  }

 private:
  bool takes_more() const { return reading_ && to_writer_.bytes() < options_.writer_bytes; }

  void step() {
    std::array<zmq::pollitem_t, 4> items{{
        {nullptr, signals_.descriptor(), ZMQ_POLLIN, 0},
        detector_.poll_item(takes_more(), ZMQ_POLLIN),
        writer_.poll_item(to_writer_.size() > 0, ZMQ_POLLOUT),
        copy_.poll_item(to_copy_.size() > 0, ZMQ_POLLOUT),
    }};
    zmq::poll(items.data(), items.size(), longest_poll);
    if (items[0].revents != 0 && signals_.take()) stopped_ = true;
    if (items[2].revents != 0) counts_.forwarded += to_writer_.send_to(writer_.socket);
    if (items[3].revents != 0) counts_.copied += to_copy_.send_to(copy_.socket);
    if (!takes_more()) last_input_ = Clock::now();  // silence counts only while we listen
    for (int i = 0; i < burst && takes_more(); ++i) {
      if (!pass_one()) break;
    }
    report();
  }

  bool pass_one() {
    Multipart message;
    if (!zmq::recv_multipart(detector_.socket, std::back_inserter(message), zmq::recv_flags::dontwait)) {
      return false;
    }
    ++counts_.received;
    last_input_ = Clock::now();
    Multipart copy(message.size());
    for (std::size_t i = 0; i < message.size(); ++i) copy[i].copy(message[i]);  // shares the bytes

    to_writer_.push(std::move(message), false);
    counts_.forwarded += to_writer_.send_to(writer_.socket);

    const bool boundary = is_series_boundary(bytes_of(copy[0].to_string_view()));
    to_copy_.push(std::move(copy), boundary);
    counts_.copied += to_copy_.send_to(copy_.socket);
    counts_.dropped += to_copy_.trim_to(options_.copy_bytes);
    return true;
  }

  /// Steps until `done`, and gives false if that takes more than `seconds`.
  template <class Done>
  bool step_until(double seconds, Done done) {
    const auto start = Clock::now();
    while (!done()) {
      if (seconds_since(start) > seconds) return false;
      step();
    }
    return true;
  }

  /// What the detector has sent is ours alone, so we read on until nothing more is on its way.
  bool drain_stream() {
    last_input_ = Clock::now();
    const auto quiet = [&] { return seconds_since(last_input_) > quiet_s; };
    const bool drained = step_until(quiet_s + options_.drain_s, quiet);
    reading_ = false;
    detector_.socket.close();
    if (!drained) {
      log_error("the stream did not pause within {} s: messages on their way are lost", options_.drain_s);
    }
    return drained;
  }

  bool drain_writer() {
    const bool drained = step_until(options_.drain_s, [&] { return to_writer_.size() == 0; }) &&
                         writer_.close_within(options_.drain_s);
    if (!drained) {
      log_error("the writer did not take its last messages within {} s: at least {} are lost",
                options_.drain_s, std::max<std::size_t>(1, to_writer_.size()));
    }
    writer_.socket.close();
    return drained;
  }

  void drain_copy() {
    step_until(copy_drain_s, [&] { return to_copy_.size() == 0; });
    counts_.dropped += to_copy_.size();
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
                                           to_writer_.size(), to_copy_.size());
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
  StopSignals signals_;  ///< Before the links, whose threads inherit the blocked signals.
  Link writer_, copy_, detector_;
  Backlog to_writer_, to_copy_;
  Counts counts_, logged_;
  bool stopped_ = false, reading_ = true, was_held_back_ = false;
  Clock::time_point last_input_, last_status_, last_log_;
};

}  // namespace

bool run_tee(const TeeOptions& options) {
  return Tee(options).run();
}

}  // namespace scatterd
