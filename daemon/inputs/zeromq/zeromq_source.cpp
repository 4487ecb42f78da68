#include "daemon/inputs/zeromq/zeromq_source.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"
#include "daemon/base/zeromq/socket.hpp"
#include "daemon/config/keys.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/inputs/zeromq/link_watch.hpp"
#include "daemon/inputs/zeromq/start_store.hpp"

namespace scatterd {
namespace {

constexpr std::uint32_t usual_senders = 16;
constexpr long idle_wait_ms = 1000;
constexpr long drain_silence_ms = 50;  // After a stop, an input that is silent for this long is drained.
constexpr double drain_limit_s = 5;    // After a stop, an input is read for this long at most.

/// ZeroMQ bounds the queue of each sender in messages, and changing the bound of a live connection can stall
/// it for good. So the inputs' share of the memory is counted in raw 32-bit frames, of 4M pixels if their
/// shape is unknown.
int queue_messages(const Config& config, const InputConfig& input, std::optional<Shape> shape) {
  const std::size_t frame_bytes = shape ? 4 * shape->pixels() : 16 * mebibyte;
  const std::size_t senders = input.endpoint.bind ? input.senders.value_or(1) : 1;
  const std::size_t share = MemoryBudget(config.limits).input_queues() / config.inputs.size() / senders;
  return static_cast<int>(std::clamp<std::size_t>(share / frame_bytes, 2, 128));
}

/// The inputs carry parts of one stream, so their sources share this.
struct SharedStream {
  std::map<Protocol, std::shared_ptr<Parser>> parsers;
  std::optional<StartStore> starts;  ///< Present if there is an output folder.
};

class ZeromqSource final : public Source {
 public:
  ZeromqSource(InputConfig input, const SocketOptions& options, std::shared_ptr<SharedStream> stream)
      : input_(std::move(input)),
        stream_(std::move(stream)),
        socket_(zmq::socket_type::pull, options),
        watch_(socket_, input_) {
    socket_.open(input_.endpoint, "the input");
  }

  void run(Intake& intake, std::stop_token stop) override {
    const Descriptor wake(eventfd(0, EFD_CLOEXEC));
    const std::stop_callback on_stop(stop, [&] { eventfd_write(wake, 1); });
    std::optional<Clock::time_point> stopped;
    while (!stopped || seconds_since(*stopped) < drain_limit_s) {
      if (!stopped && stop.stop_requested()) stopped = Clock::now();
      if (const Multipart message = socket_.receive(zmq::recv_flags::dontwait); !message.empty()) {
        submit(views_of(message), intake);
        continue;
      }
      intake.set_idle(true);
      const bool ready = stopped ? wait(drain_silence_ms, -1) : wait(idle_wait_ms, wake);
      intake.set_idle(false);
      if (!ready && stream_->starts)
        stream_->starts->forget_closed([&](const std::string& series) { return intake.status_of(series); });
      if (!ready && stopped) return;
    }
    log_warning("the input {} was still busy {} s after the stop; what waits in its sockets is lost",
                input_.endpoint.address, drain_limit_s);
  }

 private:
  void submit(std::span<const Bytes> parts, Intake& intake) const {
    Message message;
    try {
      message = stream_->parsers.at(input_.protocol)->parse(parts);
    } catch (const std::exception& error) {
      intake.reject(error.what());
      return;
    }
    std::optional<StartStore>& starts = stream_->starts;
    const auto* start = std::get_if<StartMessage>(&message);
    if (starts && start != nullptr) starts->move_to(intake.config()->write.value().directory);
    if (starts)
      starts->record(message, parts, input_.protocol, [&](const Message& former) { intake.submit(former); });
    intake.submit(message);
    if (start == nullptr || !starts) return;
    if (const std::string file = intake.assigned_file(start->series); !file.empty())
      starts->record_file(start->series, file, parts, input_.protocol);
  }

  /// Returns false if nothing happened within the timeout. It returns early once the descriptor `wake` can be
  /// read.
  bool wait(long timeout_ms, int wake) {
    std::array<zmq::pollitem_t, 2> items{{socket_.poll_item(ZMQ_POLLIN), {nullptr, wake, ZMQ_POLLIN, 0}}};
    if (zmq_poll(items.data(), items.size(), timeout_ms) != 0) return true;
    if (watch_.take_cut()) {
      zmq_disconnect(socket_.raw().handle(), input_.endpoint.address.c_str());
      zmq_connect(socket_.raw().handle(), input_.endpoint.address.c_str());
    }
    return false;
  }

  InputConfig input_;
  std::shared_ptr<SharedStream> stream_;
  Socket socket_;
  LinkWatch watch_;
};

}  // namespace

Sources make_zeromq_sources(const Config& config, std::span<const InputConfig> inputs,
                            std::optional<Shape> shape) {
  keep_message_memory();
  const std::optional<ServerKeys> keys = read_server_keys(config.access);
  const auto stream = std::make_shared<SharedStream>();
  Sources sources;
  for (InputConfig input : inputs) {
    // Frames of unknown shape may be small and fast, and then need the whole queue.
    input.senders = input.senders.value_or(shape ? usual_senders : 1);
    std::shared_ptr<Parser>& parser = stream->parsers[input.protocol];
    if (!parser) parser = make_parser(input.protocol, {config.values, input.channel, true});
    SocketOptions options{.queue_messages = queue_messages(config, input, shape),
                          .max_part_bytes = static_cast<std::int64_t>(config.limits.message_mb * mebibyte)};
    if (input.curve.value_or(input.protocol == Protocol::native)) options.server_keys = keys;
    sources.push_back(std::make_unique<ZeromqSource>(input, options, stream));
  }
  if (config.write) stream->starts.emplace(config, stream->parsers);
  return sources;
}

}  // namespace scatterd
