#include "scatterd/reducer.hpp"

#include <cmath>

#include "daemon/base/parallel_copier.hpp"
#include "daemon/pipeline/collector.hpp"
#include "daemon/pipeline/device_pipeline.hpp"
#include "daemon/pipeline/planner.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

Config for_single_frames(Config config) {
  config.xpcs.reset();
  config.images.reset();
  config.devices.clear();
  config.corrections.monitor |= config.has_late_monitor();
  config.batch.timeout_ms = 1000;  // each call ends with a flush
  return config;
}

}  // namespace

struct Reducer::Parts {
  explicit Parts(Config given)
      : config(for_single_frames(std::move(given))),
        station(config, std::make_shared<Device>(config.device), profile),
        planner(config, *station.device, station.budget, profile),
        queue(*station.device, profile),
        copier(station.copy_helpers()) {}

  void add(const BatchSpec& job, const Frame& frame, bool needs_monitor);
  void deliver(const BatchResults& piece);

  const Config config;
  Profile profile;
  DevicePipeline station;
  Planner planner;
  Recipe recipe;
  Queue queue;
  ParallelCopier copier;
  std::mutex calling;

  std::mutex mutex;  ///< Guards what follows.
  std::condition_variable delivered;
  std::optional<Collector> collector;
  std::size_t in_flight = 0;
};

/// A frame that is known to be bad goes along with no bytes, so that it has its row.
void Reducer::Parts::add(const BatchSpec& job, const Frame& frame, bool needs_monitor) {
  std::string error = frame.error;
  try {
    if (error.empty()) check_encoded_size(frame.format, frame.data.size());
    station.batcher.check_fits(bytes_on_device(frame.format, frame.data.size()));
  } catch (const InputError& refusal) {
    error = refusal.what();
  }
  station.batcher.add(job, {0, frame, needs_monitor}, error.empty() ? frame.data.size() : 0,
                      [&](std::span<std::uint8_t> place) {
                        if (!error.empty()) throw InputError("{}", error);
                        copier.copy(frame.data, place.data());
                      });
}

void Reducer::Parts::deliver(const BatchResults& piece) {
  const std::lock_guard lock(mutex);
  try {
    if (station.pipeline.failure().empty()) collector.value().add(piece);
  } catch (const std::exception& error) {
    station.pipeline.fail(error.what());
  }
  in_flight -= piece.frames.size();
  delivered.notify_all();
}

Reducer::Reducer(Config config) : parts_(std::make_unique<Parts>(std::move(config))) {
  Parts& parts = *parts_;
  if (const std::optional<Shape> known = shape()) parts.planner.job_for(parts.recipe, {*known});
  parts.station.pipeline.start([&parts] { return parts.station.batcher.next(); },
                               [&parts](const Batch&, const BatchResults& piece) { parts.deliver(piece); });
}

Reducer::~Reducer() {
  parts_->station.batcher.close();
  parts_->station.pipeline.join();
}

Reduced Reducer::reduce(std::span<const Frame> frames, Place place) {
  if (frames.empty()) throw InputError("there are no frames");
  const FrameFormat& first = frames.front().format;
  for (const Frame& frame : frames) {
    if (frame.format.shape != first.shape || frame.format.dtype != first.dtype)
      throw InputError("the frames of one call must have one shape and dtype");
  }
  Parts& parts = *parts_;
  const std::lock_guard one_call(parts.calling);
  BatchSpec job = parts.planner.job_for(parts.recipe, first);
  job.stays_on_device = place == Place::device;
  const bool needs_monitor =
      parts.config.corrections.monitor ||
      std::ranges::any_of(frames, [](const Frame& frame) { return !std::isnan(frame.monitor); });
  std::unique_lock lock(parts.mutex);
  Collector& collector = parts.collector.emplace(parts.config, job, frames.size(), parts.queue);
  parts.in_flight = frames.size();
  lock.unlock();
  for (const Frame& frame : frames) {
    job.format = format_on_device(frame.format);
    parts.add(job, frame, needs_monitor);
  }
  parts.station.batcher.flush();
  lock.lock();
  parts.delivered.wait(lock, [&] { return parts.in_flight == 0; });
  if (const std::string failure = parts.station.pipeline.failure(); !failure.empty())
    throw DeviceError(failure);
  Reduced reduced = collector.finish();
  parts.collector.reset();
  return reduced;
}

std::optional<Shape> Reducer::shape() const {
  return parts_->planner.shape_for(parts_->recipe);
}

std::string Reducer::device_name() const {
  return parts_->station.device->info().status.name;
}

_cl_context* Reducer::context() const {
  return parts_->station.device->context()();
}

}  // namespace scatterd
