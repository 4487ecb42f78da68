#include "scatterd/reducer.hpp"

#include <cmath>

#include "daemon/base/parallel_copier.hpp"
#include "daemon/config/detectors.hpp"
#include "daemon/pipeline/collector.hpp"
#include "daemon/pipeline/device_pipeline.hpp"
#include "daemon/pipeline/series_planner.hpp"
#include "daemon/stages/analysis.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

Config for_single_frames(Config config) {
  check_is_one_detector(config, "a Reducer");
  config.xpcs.reset();
  config.images.reset();
  config.devices.clear();
  config.corrections.monitor |= config.has_late_monitor();
  config.late_values.reset();
  if (defers_analysis(config))
    throw InputError("a Reducer has no earlier series to take as the background; give background.file");
  config.batch.timeout_ms = 1000;  // No batch waits this long, as each call ends with a flush.
  validate(config);
  return config;
}

}  // namespace

struct Reducer::State {
  explicit State(Config given)
      : config(for_single_frames(std::move(given))),
        pipeline(config, std::make_shared<Device>(config.device), profile),
        planner(
            std::make_shared<Planner>(config, std::vector<const Device*>{pipeline.device.get()}, profile)),
        shape(planner.prepare()),
        queue(*pipeline.device, profile),
        copier(pipeline.copy_helpers()) {}

  void add(const BatchSpec& spec, const Frame& frame, bool needs_monitor);
  void deliver(const BatchResults& reduced);

  const Config config;
  Profile profile;
  DevicePipeline pipeline;
  SeriesPlanner planner;
  const std::optional<Shape> shape;
  Queue queue;
  ParallelCopier copier;
  std::mutex calling;

  std::mutex mutex;  ///< Guards what follows.
  std::condition_variable delivered;
  std::optional<Collector> collector;
  std::size_t in_flight = 0;
};

/// A frame that is known to be corrupt is added with no bytes, so that it still gets its row.
void Reducer::State::add(const BatchSpec& spec, const Frame& frame, bool needs_monitor) {
  std::string error = frame.error;
  try {
    if (error.empty()) check_encoded_size(frame.format, frame.data.size());
    pipeline.batcher.check_fits(bytes_on_device(frame.format, frame.data.size()));
  } catch (const InputError& refusal) {
    error = refusal.what();
  }
  pipeline.batcher.add(spec, {0, frame, needs_monitor, false, config.corrections.least_monitor},
                       error.empty() ? frame.data.size() : 0, [&](std::span<std::uint8_t> place) {
                         if (!error.empty()) throw InputError("{}", error);
                         copier.copy(frame.data, place.data());
                       });
}

void Reducer::State::deliver(const BatchResults& reduced) {
  const std::lock_guard lock(mutex);
  try {
    if (pipeline.workers.failure().empty()) collector.value().add(reduced);
  } catch (const std::exception& error) {
    pipeline.workers.fail(error.what());
  }
  in_flight -= reduced.frames.size();
  delivered.notify_all();
}

Reducer::Reducer(Config config) : state_(std::make_unique<State>(std::move(config))) {
  State& state = *state_;
  state.pipeline.workers.start(
      [&state] { return state.pipeline.batcher.next(); },
      [&state](const Batch&, const BatchResults& reduced) { state.deliver(reduced); });
}

Reducer::~Reducer() {
  state_->pipeline.batcher.close();
  state_->pipeline.workers.join();
}

Reduced Reducer::reduce(std::span<const Frame> frames, Place place) {
  if (frames.empty()) throw InputError("there are no frames");
  const FrameFormat& first = frames.front().format;
  for (const Frame& frame : frames) {
    if (frame.format.shape != first.shape || frame.format.dtype != first.dtype)
      throw InputError("the frames of one call must have one shape and dtype");
  }
  State& state = *state_;
  const std::lock_guard one_call(state.calling);
  BatchSpec spec = state.planner.spec_for(0, first);
  spec.stays_on_device = place == Place::device;
  const bool needs_monitor =
      state.config.corrections.monitor ||
      std::ranges::any_of(frames, [](const Frame& frame) { return !std::isnan(frame.monitor); });
  std::unique_lock lock(state.mutex);
  Collector& collector = state.collector.emplace(spec, frames.size(), state.queue);
  state.in_flight = frames.size();
  lock.unlock();
  for (const Frame& frame : frames) {
    spec = state.planner.spec_for(0, format_on_device(frame.format), frame.data.size());
    spec.stays_on_device = place == Place::device;
    state.add(spec, frame, needs_monitor);
  }
  state.pipeline.batcher.flush();
  lock.lock();
  state.delivered.wait(lock, [&] { return state.in_flight == 0; });
  if (const std::string failure = state.pipeline.workers.failure(); !failure.empty())
    throw DeviceError(failure);
  Reduced reduced = collector.finish();
  state.collector.reset();
  return reduced;
}

std::optional<Shape> Reducer::shape() const {
  return state_->shape;
}

std::string Reducer::device_name() const {
  return state_->pipeline.device->info().status.name;
}

_cl_context* Reducer::context() const {
  return state_->pipeline.device->context()();
}

}  // namespace scatterd
