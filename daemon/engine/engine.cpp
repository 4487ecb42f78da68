#include "daemon/engine/engine.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>

#include "daemon/base/copier.hpp"
#include "daemon/base/log.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/batcher/batcher.hpp"
#include "daemon/derive/deriver.hpp"
#include "daemon/ledger/ledger.hpp"
#include "daemon/pipeline/pipeline.hpp"
#include "daemon/pipeline/planner.hpp"
#include "daemon/publisher/publisher.hpp"
#include "daemon/writer/writer.hpp"
#include "proto/error.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

std::string new_run() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

void log_warnings(const std::string& series, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) log_warning("series {}: {}", quoted_text(series), warning);
}

bool warn_if_dense(const FrameResult& result) {
  const double fill = static_cast<double>(result.event_pixels.size()) /
                      static_cast<double>(result.frame.format.shape.pixels());
  if (fill <= 0.1) return false;
  log_warning(
      "{:.0f}% of frame {} are events, which is slow and large: raise events.threshold or set "
      "events.max_fill",
      100 * fill, result.frame.id);
  return true;
}

}  // namespace

struct Engine::Parts {
  Parts(Config given, std::shared_ptr<Device> chosen)
      : config(std::move(given)),
        device(chosen ? std::move(chosen) : std::make_shared<Device>(config.device)),
        budget(config, device->info()),
        planner(config, *device, budget, profile),
        pipeline(*device, budget, profile),
        batcher(*device, budget, config.batch.timeout_ms, profile),
        ledger(
            config, outbox, [] { return std::make_shared<Recipe>(); }, [this] { batcher.hurry(); }) {}

  /// A frame that is shed takes a small note to the sinks, and nothing else bounds those.
  void wait_for_sinks() {
    config.overload == Overload::shed ? outbox.wait_for_room(config.limits.memory_mb * 64)
                                      : outbox.wait_for_room();
  }

  void prepare();
  void start(const StartMessage& message, std::size_t input);
  void submit(const std::string& series, const Frame& frame, bool has_monitor, std::size_t bytes,
              const Fill& fill, std::size_t input);
  void deliver(const Batch& batch, Piece piece);

  const Config config;
  const std::string run = new_run();
  const Clock::time_point started = Clock::now();
  std::stop_source stopping;
  Profile profile;
  const std::shared_ptr<Device> device;
  const Budget budget;
  Planner planner;
  Pipeline pipeline;
  Batcher batcher;
  Copier copier{device->info().is_cpu() ? 0 : std::min<std::size_t>(3, usable_cores() / 4)};
  Outbox derived;  ///< For the sinks, if a deriver stands between the ledger and them.
  Outbox outbox;
  Ledger ledger;
  std::optional<Shape> shape;
  std::atomic<std::uint64_t> bad_messages = 0, bytes_received = 0;
  std::uint64_t last_warned_series = 0;  ///< Only `deliver` uses it.
};

/// Makes the plan now if the config says enough, so that a fault shows at the start and no frame waits for
/// it.
void Engine::Parts::prepare() {
  if (!config.geometry && config.needs_geometry()) return;
  Recipe recipe;
  shape = planner.shape_for(recipe);
  if (shape) pipeline.reserve(planner.job_for(recipe, {*shape, Dtype::int32, Encoding::byte_offset}));
}

void Engine::Parts::start(const StartMessage& message, std::size_t input) {
  log_warnings(message.series, message.warnings);
  const auto recipe = std::make_shared<Recipe>();
  recipe->detector = message.detector;
  batcher.flush();
  ledger.start(message, recipe, input);
  try {
    std::optional<Shape> expected = planner.shape_for(*recipe);
    if (message.detector && message.detector->shape) expected = message.detector->shape;
    if (expected) planner.job_for(*recipe, {*expected});
  } catch (const std::exception& error) {
    log_error("series {} cannot be reduced: {}", quoted_text(message.series), error.what());
  }
}

/// `has_monitor`: this frame, or another of its message.
void Engine::Parts::submit(const std::string& series, const Frame& frame, bool has_monitor, std::size_t bytes,
                           const Fill& fill, std::size_t input) {
  wait_for_sinks();
  bytes_received += bytes;
  const std::optional<Ledger::Admission> admission = ledger.admit(series, frame.id, input);
  if (!admission) return;
  if (has_monitor) admission->recipe->has_monitor = true;
  const bool needs_monitor =
      !config.has_late_monitor() && (config.corrections.monitor || admission->recipe->has_monitor);
  Batch::Member member{admission->series, frame, needs_monitor};
  member.frame.data = {};
  if (std::isnan(frame.time)) member.frame.time = unix_time();
  FrameState state = FrameState::corrupt;
  try {
    if (frame.error.empty()) {
      check_encoded_size(frame.format, bytes);
      if (batcher.add(planner.job_for(*admission->recipe, frame.format), member, bytes, fill,
                      config.overload)) {
        if (admission->ending) batcher.hurry();
        return;
      }
      member.frame.error = "the pipeline is full";
      state = FrameState::shed;
    }
  } catch (const InputError& error) {
    member.frame.error = error.what();
  } catch (const std::exception& error) {  // no fault of the frame's: there is no memory for its plan, say
    member.frame.error = error.what();
    state = FrameState::shed;
  }
  ledger.settle(admission->series, {.frames = {{.frame = std::move(member.frame), .state = state}}});
}

/// Hands each run of one series' frames to the ledger.
void Engine::Parts::deliver(const Batch& batch, Piece piece) {
  const bool keep_frames = config.write && config.write->frames;
  if (keep_frames)
    piece.memory = std::make_shared<decltype(std::pair(piece.memory, batch.slot))>(piece.memory, batch.slot);
  for (std::size_t i = 0; i < piece.frames.size();) {
    const std::uint64_t series = batch.members[piece.first + i].series;
    Delivery delivery{.description = batch.job.plan->description,
                      .patterns = piece.patterns,
                      .memory = piece.memory,
                      .on_device = piece.on_device};
    for (; i < piece.frames.size() && batch.members[piece.first + i].series == series; ++i) {
      FrameResult& result = delivery.frames.emplace_back(std::move(piece.frames[i]));
      const EncodedFrame& encoded = batch.encoded[piece.first + i];
      if (keep_frames && result.state == FrameState::done)
        result.frame.data = {batch.slot->data() + encoded.offset, encoded.bytes};
      if (result.bad_monitor)
        log_warning("frame {} has no monitor, or one of zero, and so no intensities", result.frame.id);
      if (series != last_warned_series && warn_if_dense(result)) last_warned_series = series;
    }
    ledger.settle(series, std::move(delivery));
  }
}

Engine::Engine(const Config& config, std::unique_ptr<Sink> sink, std::shared_ptr<Device> device)
    : parts_(std::make_unique<Parts>(config, std::move(device))) {
  Parts& parts = *parts_;
  const DeviceStatus& chosen = parts.device->info().status;
  log_info("running on the {} {} ({})",
           chosen.type == "gpu"   ? "GPU"
           : chosen.type == "cpu" ? "CPU"
                                  : "device",
           chosen.name, chosen.platform);
  parts.prepare();
  Outbox& sinks = needs_deriver(config) ? parts.derived : parts.outbox;
  if (config.write) sinks.add("writer", make_writer(parts.config, parts.profile));
  if (config.publish) sinks.add("publisher", make_publisher(parts.config, parts.run, parts.profile));
  if (config.push)
    sinks.add("pusher", make_pusher(parts.config, parts.run, parts.profile, parts.stopping.get_token()));
  if (sink) sinks.add("sink", std::move(sink));
  if (needs_deriver(config)) {
    const auto fail = [&parts](std::string_view reason) { parts.pipeline.fail(reason); };
    parts.outbox.add("deriver", make_deriver(parts.config, *parts.device, parts.profile, sinks, fail));
  }
  parts.pipeline.start([&parts] { return parts.batcher.next(); },
                       [&parts](const Batch& batch, Piece piece) { parts.deliver(batch, std::move(piece)); });
}

Engine::~Engine() {
  finish();
}

void Engine::submit(const Message& message, std::size_t input) {
  if (const auto* frames = std::get_if<FramesMessage>(&message)) {
    log_warnings(frames->series, frames->warnings);
    const bool has_monitor =
        std::ranges::any_of(frames->frames, [](const Frame& frame) { return !std::isnan(frame.monitor); });
    for (const Frame& frame : frames->frames) {
      const auto copy = [&](std::span<std::uint8_t> place) { parts_->copier.copy(frame.data, place.data()); };
      parts_->submit(frames->series, frame, has_monitor, frame.data.size(), copy, input);
    }
    return;
  }
  parts_->wait_for_sinks();
  if (const auto* start = std::get_if<StartMessage>(&message)) {
    parts_->start(*start, input);
  } else if (const auto* late = std::get_if<ValuesMessage>(&message)) {
    log_warnings(late->of.series, late->of.warnings);
    if (!parts_->config.late_values) return reject("it holds values, but the config has no late_values");
    parts_->outbox.post([values = *late](Sink& sink) { sink.values(values); });
  } else {
    parts_->ledger.end(std::get<EndMessage>(message));
    parts_->batcher.flush();
  }
}

void Engine::submit(const std::string& series, const Frame& frame, std::size_t bytes, const Fill& fill,
                    std::size_t input) {
  parts_->submit(series, frame, !std::isnan(frame.monitor), bytes, fill, input);
}

void Engine::reject(std::string_view reason) {
  ++parts_->bad_messages;
  log_warning("a message is refused: {}", reason);
}

void Engine::tick(double quiet_s) {
  parts_->ledger.tick(quiet_s);
}

void Engine::prepare_to_finish() {
  parts_->stopping.request_stop();
}

void Engine::finish() {
  prepare_to_finish();
  parts_->batcher.close();
  parts_->pipeline.join();
  parts_->ledger.shut_down();
  parts_->outbox.close();
  parts_->derived.close();
}

std::optional<Shape> Engine::shape() const {
  return parts_->shape;
}

std::string Engine::failure() const {
  return parts_->pipeline.failure();
}

Status Engine::status() const {
  const Parts& parts = *parts_;
  Status status{.name = parts.config.name,
                .run = parts.run,
                .uptime_s = seconds_since(parts.started),
                .device = parts.device->info().status,
                .bad_messages = parts.bad_messages,
                .bytes_received = parts.bytes_received,
                .queues = parts.outbox.waiting(),
                .profile = parts.profile.summary()};
  status.queues.merge(parts.derived.waiting());
  parts.ledger.describe(status);
  status.queues["batches"] = parts.batcher.waiting();
  status.queues["slots_in_use"] = parts.budget.slots - parts.batcher.free_slots();
  return status;
}

std::string Engine::trouble() const {
  const std::string failed = failure();
  return failed.empty() ? parts_->ledger.write_error() : failed;
}

std::optional<SeriesStatus> Engine::series(const std::string& name, double wait_s) const {
  const Clock::time_point start = Clock::now();
  while (true) {
    std::optional<SeriesStatus> status = parts_->ledger.series(name);
    if ((status && status->reason) || seconds_since(start) >= wait_s) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace scatterd
