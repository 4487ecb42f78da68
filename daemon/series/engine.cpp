#include "scatterd/engine.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "daemon/base/log.hpp"
#include "daemon/base/parallel_copier.hpp"
#include "daemon/config/detectors.hpp"
#include "daemon/series/frame_submitter.hpp"
#include "daemon/series/outlet.hpp"
#include "daemon/series/reloader.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

void log_warnings(const std::string& series, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) log_warning("series {}: {}", quoted_text(series), warning);
}

const Config& validated(const Config& config) {
  check_is_one_detector(config, "an Engine");
  validate(config);
  return config;
}

PatternArrays cake_arrays_of(const std::unique_ptr<ResultSink>& sink) {
  return sink ? sink->cake_arrays() : PatternArrays();
}

/// Warns if more than a tenth of the frame's pixels are events, and returns whether it did.
bool warn_if_dense(const ReducedFrame& result, const GroupResults& events) {
  const double fill = static_cast<double>(events.offsets[result.row + 1] - events.offsets[result.row]) /
                      static_cast<double>(result.frame.format.shape.pixels());
  if (fill <= 0.1) return false;
  log_warning(
      "{:.0f}% of frame {} are events, which is slow and large: raise events.threshold or set "
      "events.max_fill",
      100 * fill, result.frame.id);
  return true;
}

}  // namespace

struct Engine::State {
  State(const Config& given, const Sharing& sharing, PatternArrays sink_arrays)
      : config(validated(given)),
        stopping(sharing.stopping),
        pipelines(config, sharing.devices, profile),
        reloader(config, pipelines.devices(), profile, sink_arrays, sharing.device_share),
        outlet(
            config, profile, sharing,
            [this](const std::string& series) { return terms_of(reloader.begin({series})); },
            [this] { pipelines.hurry(); }) {}

  static Ledger::Terms terms_of(const std::shared_ptr<SeriesPlanner>& planner) {
    return {planner->config(), planner};
  }

  void prepare();
  void add_aggregator_for(const Config& next);
  void start(const StartMessage& message, std::size_t input);
  void submit(const ArrivingFrame& arriving);
  void deliver(const Batch& batch, BatchResults reduced);

  const Config config;  ///< The config at the start. Use it only for keys that no reload changes.
  std::stop_source stopping;
  Profile profile;
  DevicePipelines pipelines;
  Reloader reloader;
  ParallelCopier copier{pipelines[0].copy_helpers()};
  Outlet outlet;
  Ledger& ledger = outlet.ledger();
  ResultSink* own_sink = nullptr;
  FrameSubmitter submitter{config, ledger, pipelines};
  std::optional<Shape> shape;
  std::atomic<std::uint64_t> bad_messages = 0, bytes_received = 0, last_warned_series = 0;
};

/// Makes the plans now if the config says enough, so that a fault shows at the start and no frame waits for
/// them.
void Engine::State::prepare() {
  if (!config.geometry && config.needs_geometry()) return;
  SeriesPlanner planner(reloader.current());
  shape = planner.prepare();
  if (!shape || config.inputs.empty()) return;
  // A daemon must be ready for any frames, and those of a bright sample take about a byte for each pixel.
  for (std::size_t i = 0; i < pipelines.size(); ++i) {
    pipelines[i].prepare(planner.spec_for(i, {*shape, Dtype::int32, Encoding::byte_offset}), shape->pixels(),
                         std::numeric_limits<std::uint64_t>::max());
  }
}

void Engine::State::add_aggregator_for(const Config& next) {
  if (!needs_aggregator(next)) return;
  outlet.add_aggregator(pipelines.devices(),
                        [this](std::string_view reason) { pipelines[0].workers.fail(reason); });
}

void Engine::State::start(const StartMessage& message, std::size_t input) {
  log_warnings(message.series, message.warnings);
  const std::shared_ptr<SeriesPlanner> planner = reloader.begin(message);
  pipelines.flush();
  ledger.start(message, terms_of(planner), input);
  try {
    planner->prepare();
  } catch (const std::exception& error) {
    log_error("series {} cannot be reduced: {}", quoted_text(message.series), error.what());
  }
}

void Engine::State::submit(const ArrivingFrame& arriving) {
  outlet.wait_for_sinks();
  bytes_received += arriving.bytes;
  submitter.submit(arriving);
}

/// Hands a batch's results to the ledger, in runs of adjacent frames that belong to one series.
void Engine::State::deliver(const Batch& batch, BatchResults reduced) {
  const bool sampled = own_sink != nullptr && own_sink->wants_frame();
  if (sampled || std::ranges::any_of(batch.members, &Batch::Member::keeps_data))
    reduced.memory =
        std::make_shared<decltype(std::pair(reduced.memory, batch.slot))>(reduced.memory, batch.slot);
  for (std::size_t i = 0; i < reduced.frames.size();) {
    const std::uint64_t series = batch.members[reduced.first + i].series;
    SeriesResults results{.description = batch.spec.plan->description,
                          .groups = reduced.groups,
                          .memory = reduced.memory,
                          .on_device = reduced.on_device};
    const GroupResults* events = results.find("events");
    for (; i < reduced.frames.size() && batch.members[reduced.first + i].series == series; ++i) {
      ReducedFrame& result = results.frames.emplace_back(std::move(reduced.frames[i]));
      const EncodedFrame& encoded = batch.encoded[reduced.first + i];
      const bool with_data = batch.members[reduced.first + i].keeps_data || (sampled && i == 0);
      if (with_data && result.state == FrameState::done)
        result.frame.data = {batch.slot->data() + encoded.offset, encoded.bytes};
      if (result.bad_monitor)
        log_warning("frame {} has no monitor, or one that is too small, and so no intensities",
                    result.frame.id);
      if (events != nullptr && series != last_warned_series && warn_if_dense(result, *events))
        last_warned_series = series;
    }
    ledger.settle(series, std::move(results));
  }
}

Engine::Engine(const Config& config, std::unique_ptr<ResultSink> sink, std::shared_ptr<Device> device)
    : Engine(config, Sharing(validated(config), std::move(device)), std::move(sink), nullptr) {}

Engine::Engine(const Config& config, Sharing sharing, std::unique_ptr<ResultSink> sink,
               std::unique_ptr<ResultSink> joiner)
    : state_(std::make_unique<State>(config, sharing, cake_arrays_of(sink) | cake_arrays_of(joiner))) {
  State& state = *state_;
  state.prepare();
  sharing.open_transports(config);
  state.own_sink = sink.get();
  std::vector<std::unique_ptr<ResultSink>> further;
  further.push_back(std::move(sink));
  further.push_back(std::move(joiner));
  state.outlet.add_sinks(sharing, std::move(further));
  state.add_aggregator_for(config);
  state.pipelines.start(
      [&state](const Batch& batch, BatchResults reduced) { state.deliver(batch, std::move(reduced)); });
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
      const auto copy = [&](std::span<std::uint8_t> place) { state_->copier.copy(frame.data, place.data()); };
      state_->submit(
          {frames->series, frame, frames->value_names, has_monitor, frame.data.size(), copy, input});
    }
    return;
  }
  state_->outlet.wait_for_sinks();
  if (const auto* start = std::get_if<StartMessage>(&message)) {
    state_->start(*start, input);
  } else if (const auto* late = std::get_if<ValuesMessage>(&message)) {
    log_warnings(late->of.series, late->of.warnings);
    if (!state_->config.late_values) return reject("it holds values, but the config has no late_values");
    state_->outlet.post_values(*late);
  } else {
    state_->ledger.end(std::get<EndMessage>(message));
    state_->pipelines.flush();
  }
}

void Engine::submit(const std::string& series, const Frame& frame, std::size_t bytes, const Fill& fill,
                    std::size_t input) {
  state_->submit({series, frame, {}, !std::isnan(frame.monitor), bytes, fill, input});
}

void Engine::expect(const StartMessage& start, const FrameFormat& format, std::size_t bytes,
                    std::uint64_t frames) {
  DevicePipelines& pipelines = state_->pipelines;
  SeriesPlanner planner(state_->reloader.current(),
                        start.detector ? std::make_shared<const DetectorInfo>(*start.detector) : nullptr);
  try {
    check_encoded_size(format, bytes);
    for (std::size_t i = 0; i < pipelines.size(); ++i) {
      pipelines[i].prepare(planner.spec_for(i, format_on_device(format), bytes),
                           bytes_on_device(format, bytes), frames / pipelines.size());
    }
  } catch (const InputError&) {
    return;  // The ledger will have the cause, for each frame that it concerns.
  }
}

void Engine::reject(std::string_view reason) {
  ++state_->bad_messages;
  log_warning("a message is refused: {}", reason);
}

void Engine::tick(double quiet_s) {
  state_->outlet.tick(quiet_s);
}

Reloaded Engine::reload(Config config) {
  return reload(std::move(config), [] {});
}

Reloaded Engine::reload(Config config, const std::function<void()>& when_ready) {
  const std::shared_ptr<const Config> former = this->config();
  Reloaded outcome = state_->reloader.reload(std::move(config), [&](const Config& next) {
    Outlet::prepare_folder(*former, next);
    when_ready();
    state_->add_aggregator_for(next);
  });
  if (!outcome.changed) when_ready();
  return outcome;
}

std::shared_ptr<const Config> Engine::config() const {
  return state_->reloader.current()->config();
}

void Engine::name_next_file(std::string file) {
  state_->ledger.name_next_file(std::move(file));
}

NextFile Engine::next_file() const {
  return state_->ledger.next_file();
}

std::vector<SeriesStatus> Engine::finished(std::size_t count) const {
  return state_->ledger.finished(count);
}

void Engine::prepare_to_finish() {
  state_->stopping.request_stop();
}

void Engine::finish() {
  prepare_to_finish();
  state_->pipelines.finish();
  state_->outlet.finish();
}

std::optional<Shape> Engine::shape() const {
  return state_->shape;
}

std::string Engine::failure() const {
  return state_->pipelines.failure();
}

Status Engine::status() const {
  Status status = state_->outlet.status();
  status.bad_messages = state_->bad_messages;
  status.bytes_received = state_->bytes_received;
  status.revision = state_->reloader.current()->revision();
  state_->pipelines.describe(status);
  return status;
}

std::string Engine::trouble() const {
  const std::string error = failure();
  return error.empty() ? state_->outlet.trouble() : error;
}

std::optional<SeriesStatus> Engine::series(const std::string& name, double wait_s) const {
  return state_->outlet.series(name, wait_s);
}

}  // namespace scatterd
