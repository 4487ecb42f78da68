#include "daemon/inputs/zeromq/zeromq_source.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"
#include "daemon/base/zeromq/socket.hpp"
#include "daemon/config/keys.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/inputs/zeromq/branch.hpp"
#include "daemon/inputs/zeromq/link_watch.hpp"
#include "daemon/inputs/zeromq/start_store.hpp"

namespace scatterd {
namespace {

constexpr std::uint32_t usual_senders = 16;
constexpr int most_queue_messages = 128;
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
  return static_cast<int>(std::clamp<std::size_t>(share / frame_bytes, 2, most_queue_messages));
}

/// The inputs of a detector carry parts of one stream, so their sources share this.
struct SharedStream {
  void submit(const Multipart& received, Protocol protocol, Intake& intake) {
    const std::vector<Bytes> parts = views_of(received);
    Message message;
    try {
      message = parsers.at(protocol)->parse(parts);
    } catch (const std::exception& error) {
      intake.reject(error.what());
      return;
    }
    if (has_only_values && !std::holds_alternative<ValuesMessage>(message))
      return intake.reject("an input beside \"detectors\" takes only messages of the type values");
    const auto* start = std::get_if<StartMessage>(&message);
    if (starts && start != nullptr) starts->move_to(intake.config()->write.value().directory);
    if (starts)
      starts->record(message, parts, protocol, [&](const Message& former) { intake.submit(former); });
    intake.submit(message);
    if (start == nullptr || !starts) return;
    if (const std::string file = intake.assigned_file(start->series); !file.empty())
      starts->record_file(start->series, file, parts, protocol);
  }

  void forget_closed(const Intake& intake) {
    if (starts) starts->forget_closed([&](const std::string& series) { return intake.status_of(series); });
  }

  std::map<Protocol, std::shared_ptr<Parser>> parsers;
  std::optional<StartStore> starts;  ///< Present if there is an output folder.
  bool has_only_values = false;
};

/// Reads the messages of a socket that another detector's source receives from. It is idle only while that
/// is.
class BranchSource final : public Source {
 public:
  BranchSource(Protocol protocol, std::shared_ptr<Branch> branch, std::shared_ptr<SharedStream> stream)
      : protocol_(protocol), branch_(std::move(branch)), stream_(std::move(stream)) {}

  void run(Intake& intake, std::stop_token /*stop*/) override {
    for (bool was_idle = false;;) {
      const Branch::News news = branch_->next(was_idle);
      if (news.is_over) return;
      intake.set_idle(news.is_idle);
      if (news.message) stream_->submit(*news.message, protocol_, intake);
      if (news.is_idle && was_idle) stream_->forget_closed(intake);
      was_idle = news.is_idle;
    }
  }

 private:
  Protocol protocol_;
  std::shared_ptr<Branch> branch_;
  std::shared_ptr<SharedStream> stream_;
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
    receive(intake, stop);
    for (const std::shared_ptr<Branch>& branch : branches) branch->close();
  }

  std::vector<std::shared_ptr<Branch>> branches;  ///< They must all be added before it runs.

 private:
  void receive(Intake& intake, const std::stop_token& stop) {
    const Descriptor wake(eventfd(0, EFD_CLOEXEC));
    const std::stop_callback on_stop(stop, [&] { eventfd_write(wake, 1); });
    std::optional<Clock::time_point> stopped;
    bool is_idle = false;
    while (!stopped || seconds_since(*stopped) < drain_limit_s) {
      if (!stopped && stop.stop_requested()) stopped = Clock::now();
      if (Multipart message = socket_.receive(zmq::recv_flags::dontwait); !message.empty()) {
        if (std::exchange(is_idle, false)) set_idle(intake, false);
        const auto shared = std::make_shared<const Multipart>(std::move(message));
        for (const std::shared_ptr<Branch>& branch : branches) branch->push(shared);
        stream_->submit(*shared, input_.protocol, intake);
        continue;
      }
      if (!std::exchange(is_idle, true)) set_idle(intake, true);
      const bool ready = stopped ? wait(drain_silence_ms, -1) : wait(idle_wait_ms, wake);
      if (!ready) stream_->forget_closed(intake);
      if (!ready && stopped) return;
    }
    log_warning("the input {} was still busy {} s after the stop; what waits in its sockets is lost",
                input_.endpoint.address, drain_limit_s);
  }

  void set_idle(Intake& intake, bool idle) const {
    intake.set_idle(idle);
    for (const std::shared_ptr<Branch>& branch : branches) branch->set_idle(idle);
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

/// `queue_messages_of` gives the bound of a socket's queue for each sender.
Sources make_sources_of(const std::shared_ptr<SharedStream>& stream, const Config& config,
                        std::span<const InputConfig> inputs, OpenSockets& open,
                        const std::function<int(InputConfig&)>& queue_messages_of) {
  keep_message_memory();
  const std::optional<ServerKeys> keys = read_server_keys(config.access);
  std::map<std::string, std::size_t> links;
  Sources sources;
  for (InputConfig input : inputs) {
    std::shared_ptr<Parser>& parser = stream->parsers[input.protocol];
    if (!parser) parser = make_parser(input.protocol, {config.values, input.channel, true});
    auto*& branches = open[{input.endpoint.address, links[input.endpoint.address]++}];
    if (branches != nullptr) {
      const std::shared_ptr<Branch>& branch = branches->emplace_back(std::make_shared<Branch>());
      sources.push_back(std::make_unique<BranchSource>(input.protocol, branch, stream));
      continue;
    }
    SocketOptions options{.queue_messages = queue_messages_of(input),
                          .max_part_bytes = static_cast<std::int64_t>(config.limits.message_mb * mebibyte)};
    if (input.curve.value_or(input.protocol == Protocol::native)) options.server_keys = keys;
    auto source = std::make_unique<ZeromqSource>(input, options, stream);
    branches = &source->branches;
    sources.push_back(std::move(source));
  }
  return sources;
}

}  // namespace

Sources make_zeromq_sources(const Config& config, std::span<const InputConfig> inputs,
                            std::optional<Shape> shape, OpenSockets& open) {
  const auto stream = std::make_shared<SharedStream>();
  Sources sources = make_sources_of(stream, config, inputs, open, [&](InputConfig& input) {
    // Frames of unknown shape may be small and fast, and then need the whole queue.
    input.senders = input.senders.value_or(shape ? usual_senders : 1);
    return queue_messages(config, input, shape);
  });
  if (config.write) stream->starts.emplace(config, stream->parsers);
  return sources;
}

Sources make_value_sources(const Config& config, std::span<const InputConfig> inputs, OpenSockets& open) {
  const auto stream = std::make_shared<SharedStream>();
  stream->has_only_values = true;
  return make_sources_of(stream, config, inputs, open, [](InputConfig& input) {
    input.senders = input.senders.value_or(usual_senders);
    return most_queue_messages;
  });
}

}  // namespace scatterd
