#include "daemon/inputs/inputs.hpp"

#include <malloc.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

#include "daemon/base/numbers.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/inputs/quiet_clock.hpp"
#include "daemon/inputs/receiver.hpp"
#include "daemon/inputs/start_store.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

using namespace std::chrono_literals;

constexpr auto idle_wait = 1000ms;
constexpr auto drain_silence = 50ms;  // at a stop, an input that is silent for this long is drained
constexpr double drain_limit_s = 5;   // and one whose sender goes on is left after this long

/// ZeroMQ bounds a queue in messages, and changing the bound of a live link can stall it for good; so the
/// inputs' eighth of the memory is counted in raw 32-bit frames, of 4M pixels if their shape is not known.
int messages_queued(const Config& config, std::optional<Shape> shape) {
  const std::size_t frame_bytes = shape ? 4 * shape->pixels() : 16 * mebibyte;
  const std::size_t share =
      MemoryBudget(config.limits).input_queues() / std::max<std::size_t>(1, config.inputs.size());
  return static_cast<int>(std::clamp<std::size_t>(share / frame_bytes, 2, 128));
}

}  // namespace

void keep_message_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 * mebibyte);
  mallopt(M_TRIM_THRESHOLD, 64 * mebibyte);
}

struct Inputs::State {
  State(const Config& config, Handlers given)
      : handlers(std::move(given)),
        gate(read_server_keys(config.access),
             static_cast<int>(std::max<std::size_t>(1, config.inputs.size()))),
        clock(config.inputs.size()) {}

  ~State() {
    threads.clear();
    close(stop_signal);
  }

  void read(std::size_t input);
  void take(std::span<const Bytes> parts, std::size_t input) const;

  Handlers handlers;
  CurveContext gate;
  QuietClock clock;
  std::vector<std::shared_ptr<Parser>> parsers;  ///< For each input; those of one protocol share theirs.
  std::vector<Protocol> protocols;
  std::unique_ptr<StartStore> starts;  ///< If there is an output folder.
  std::vector<std::unique_ptr<Receiver>> receivers;
  std::atomic<bool> stopping = false;
  int stop_signal = eventfd(0, EFD_CLOEXEC);
  std::vector<std::jthread> threads;
};

void Inputs::State::take(std::span<const Bytes> parts, std::size_t input) const {
  Message message;
  try {
    message = parsers[input]->parse(parts);
  } catch (const std::exception& error) {
    handlers.reject(error.what());
    return;
  }
  if (starts)
    starts->see(message, parts, protocols[input], [&](const Message& start) { handlers.take(start, input); });
  handlers.take(message, input);
  const auto* start = std::get_if<StartMessage>(&message);
  if (start == nullptr || !starts || !handlers.given_file) return;
  if (const std::string file = handlers.given_file(start->series); !file.empty())
    starts->keep_file(start->series, file, parts, protocols[input]);
}

void Inputs::State::read(std::size_t input) {
  Receiver& receiver = *receivers[input];
  std::optional<Clock::time_point> stopped;
  while (!stopped || seconds_since(*stopped) < drain_limit_s) {
    if (!stopped && stopping) stopped = Clock::now();
    if (const std::span<const Bytes> parts = receiver.receive(); !parts.empty()) {
      take(parts, input);
      continue;
    }
    clock.input_waits();
    const bool ready = stopped ? receiver.wait(drain_silence) : receiver.wait(idle_wait, stop_signal);
    clock.input_works();
    if (!ready && stopped) return;
  }
}

Inputs::Inputs(const Config& config, std::optional<Shape> shape, Handlers handlers)
    : state_(std::make_unique<State>(config, std::move(handlers))) {
  if (config.inputs.empty()) return;
  keep_message_memory();
  std::map<Protocol, std::shared_ptr<Parser>> parsers;
  for (std::size_t i = 0; i < config.inputs.size(); ++i) {
    std::shared_ptr<Parser>& parser = parsers[config.inputs[i].protocol];
    if (!parser) parser = make_parser(config.inputs[i].protocol, {config.values, config.inputs[i].channel});
    state_->parsers.push_back(parser);
    state_->protocols.push_back(config.inputs[i].protocol);
    state_->receivers.push_back(std::make_unique<Receiver>(
        state_->gate,
        Receiver::Options{config.inputs[i].endpoint, i, messages_queued(config, shape),
                          config.limits.message_mb * mebibyte,
                          config.inputs[i].curve.value_or(config.inputs[i].protocol == Protocol::native)}));
  }
  if (config.write) state_->starts = std::make_unique<StartStore>(config, parsers);
  for (std::size_t i = 0; i < config.inputs.size(); ++i) {
    state_->threads.emplace_back([state = state_.get(), i] { state->read(i); });
  }
}

Inputs::~Inputs() {
  state_->stopping = true;
  eventfd_write(state_->stop_signal, 1);
}

double Inputs::quiet_seconds() const {
  return state_->clock.seconds();
}

}  // namespace scatterd
