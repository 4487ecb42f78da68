#include "scatterd/engine.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>

#include "daemon/base/log.hpp"
#include "daemon/base/parallel_copier.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/outputs/nexus/writer.hpp"
#include "daemon/outputs/zeromq/publisher.hpp"
#include "daemon/pipeline/device_pipelines.hpp"
#include "daemon/series/aggregator.hpp"
#include "daemon/series/ledger.hpp"
#include "daemon/series/reloader.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

std::string new_run() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

void log_warnings(const std::string& series, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) log_warning("series {}: {}", quoted_text(series), warning);
}

bool warn_if_dense(const ReducedFrame& result) {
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
  Parts(Config given, std::shared_ptr<Device> device)
      : config(std::move(given)),
        stations(config, std::move(device), profile),
        revisions(config, stations.devices(), profile),
        ledger(
            config, sinks, [this](const std::string& series) { return terms_of(revisions.begin(series)); },
            [this] { stations.hurry(); }) {}

  static Ledger::Terms terms_of(const std::shared_ptr<SeriesPlanner>& course) {
    return {course->config(), course};
  }

  /// A frame that is shed takes a small note to the sinks, and nothing else bounds those.
  void wait_for_sinks() const {
    config.overload == Overload::shed
        ? front.load()->wait_for_room(MemoryBudget(config.limits).shed_report_count())
        : front.load()->wait_for_room();
  }

  void prepare();
  void add_deriver_for(const Config& next);
  void start(const StartMessage& message, std::size_t input);
  void submit(const std::string& series, const Frame& frame, bool has_monitor, std::size_t bytes,
              const Fill& fill, std::size_t input);
  void deliver(const Batch& batch, BatchResults piece);

  const Config config;  ///< As at the start: only for the keys that no reload changes.
  const std::string run = new_run();
  const Clock::time_point started = Clock::now();
  std::stop_source stopping;
  Profile profile;
  DevicePipelines stations;
  Reloader revisions;
  ParallelCopier copier{stations[0].copy_helpers()};
  SinkDispatcher sinks;
  SinkDispatcher deriving;  ///< Stands between the ledger and the sinks, once a config has needed a deriver.
  std::atomic<SinkDispatcher*> front = &sinks;
  ResultSink* own_sink = nullptr;
  Ledger ledger;
  std::optional<Shape> shape;
  std::atomic<std::uint64_t> bad_messages = 0, bytes_received = 0, last_warned_series = 0;
};

/// Makes the plans now if the config says enough, so that a fault shows at the start and no frame waits for
/// them.
void Engine::Parts::prepare() {
  if (!config.geometry && config.needs_geometry()) return;
  SeriesPlanner course(revisions.current(), nullptr);
  shape = course.prepare();
  for (std::size_t i = 0; i < stations.size(); ++i) {
    if (shape) stations[i].pipeline.reserve(course.job_for(i, {*shape, Dtype::int32, Encoding::byte_offset}));
  }
}

void Engine::Parts::add_deriver_for(const Config& next) {
  if (front == &deriving || !needs_aggregator(next)) return;
  const auto fail = [this](std::string_view reason) { stations[0].pipeline.fail(reason); };
  deriving.add("deriver", make_aggregator(config, stations.devices(), profile, sinks, fail));
  ledger.divert(deriving);
  front = &deriving;
}

void Engine::Parts::start(const StartMessage& message, std::size_t input) {
  log_warnings(message.series, message.warnings);
  const std::shared_ptr<SeriesPlanner> course = revisions.begin(message.series, message.detector);
  stations.flush();
  ledger.start(message, terms_of(course), input);
  try {
    course->prepare();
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
  SeriesPlanner& course = *admission->course;
  const Config& own = *course.config();
  if (has_monitor) course.has_monitor = true;
  const bool needs_monitor = !own.has_late_monitor() && (own.corrections.monitor || course.has_monitor);
  Batch::Member member{admission->series, frame, needs_monitor, own.write && own.write->frames};
  member.frame.data = {};
  if (std::isnan(frame.time)) member.frame.time = unix_time();
  FrameState state = FrameState::corrupt;
  try {
    if (frame.error.empty()) {
      check_encoded_size(frame.format, bytes);
      const std::size_t device = stations.choose();
      Batcher& batcher = stations[device].batcher;
      if (batcher.add(course.job_for(device, format_on_device(frame.format)), member, bytes, fill,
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
void Engine::Parts::deliver(const Batch& batch, BatchResults piece) {
  const bool sampled = own_sink != nullptr && own_sink->wants_frame();
  if (sampled || std::ranges::any_of(batch.members, &Batch::Member::keeps_data))
    piece.memory = std::make_shared<decltype(std::pair(piece.memory, batch.slot))>(piece.memory, batch.slot);
  for (std::size_t i = 0; i < piece.frames.size();) {
    const std::uint64_t series = batch.members[piece.first + i].series;
    SeriesResults results{.description = batch.job.plan->description,
                          .patterns = piece.patterns,
                          .memory = piece.memory,
                          .on_device = piece.on_device};
    for (; i < piece.frames.size() && batch.members[piece.first + i].series == series; ++i) {
      ReducedFrame& result = results.frames.emplace_back(std::move(piece.frames[i]));
      const EncodedFrame& encoded = batch.encoded[piece.first + i];
      const bool with_data = batch.members[piece.first + i].keeps_data || (sampled && i == 0);
      if (with_data && result.state == FrameState::done)
        result.frame.data = {batch.slot->data() + encoded.offset, encoded.bytes};
      if (result.bad_monitor)
        log_warning("frame {} has no monitor, or one of zero, and so no intensities", result.frame.id);
      if (series != last_warned_series && warn_if_dense(result)) last_warned_series = series;
    }
    ledger.settle(series, std::move(results));
  }
}

Engine::Engine(const Config& config, std::unique_ptr<ResultSink> sink, std::shared_ptr<Device> device)
    : parts_(std::make_unique<Parts>(config, std::move(device))) {
  Parts& parts = *parts_;
  parts.prepare();
  SinkDispatcher& sinks = parts.sinks;
  if (config.write) sinks.add("writer", make_writer(parts.config, parts.profile));
  if (config.publish) sinks.add("publisher", make_publisher(parts.config, parts.run, parts.profile));
  if (config.push)
    sinks.add("pusher", make_pusher(parts.config, parts.run, parts.profile, parts.stopping.get_token()));
  parts.own_sink = sink.get();
  if (sink) sinks.add(parts.own_sink->name(), std::move(sink));
  parts.add_deriver_for(config);
  parts.stations.start(
      [&parts](const Batch& batch, BatchResults piece) { parts.deliver(batch, std::move(piece)); });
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
    parts_->front.load()->post([values = *late](ResultSink& sink) { sink.values(values); });
  } else {
    parts_->ledger.end(std::get<EndMessage>(message));
    parts_->stations.flush();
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

Reloaded Engine::reload(Config config) {
  return parts_->revisions.reload(std::move(config),
                                  [&](const Config& next) { parts_->add_deriver_for(next); });
}

std::shared_ptr<const Config> Engine::config() const {
  return parts_->revisions.current()->config;
}

void Engine::name_next_file(std::string file) {
  parts_->ledger.name_next_file(std::move(file));
}

NextFile Engine::next_file() const {
  return parts_->ledger.next_file();
}

std::vector<SeriesStatus> Engine::finished(std::size_t count) const {
  return parts_->ledger.finished(count);
}

void Engine::prepare_to_finish() {
  parts_->stopping.request_stop();
}

void Engine::finish() {
  prepare_to_finish();
  parts_->stations.finish();
  parts_->ledger.shut_down();
  parts_->deriving.close();
  parts_->sinks.close();
}

std::optional<Shape> Engine::shape() const {
  return parts_->shape;
}

std::string Engine::failure() const {
  return parts_->stations.failure();
}

Status Engine::status() const {
  const Parts& parts = *parts_;
  Status status{.name = parts.config.name,
                .run = parts.run,
                .uptime_s = seconds_since(parts.started),
                .bad_messages = parts.bad_messages,
                .bytes_received = parts.bytes_received,
                .queues = parts.sinks.waiting(),
                .profile = parts.profile.summary(),
                .shard = parts.config.shard,
                .revision = parts.revisions.current()->number};
  status.queues.merge(parts.deriving.waiting());
  parts.ledger.describe(status);
  parts.stations.describe(status);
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
