#include <algorithm>
#include <atomic>
#include <cmath>

#include "daemon/calibration/bins.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/pipeline/worker_pool.hpp"
#include "tools/scatter/bench/loaded.hpp"

namespace scatterd::bench {
namespace {

/// What a lane has for integration.
struct IntegratingWorker {
  IntegratingWorker(Loaded& loaded, std::size_t bytes)
      : queue(loaded.device, loaded.profile), integrator(queue), host(loaded.device, bytes) {
    patterns.reserve(loaded.device, bytes);
  }

  Queue queue;
  Integrator integrator;
  Pinned host;
  Buffer patterns;
};

void check(const Fixture& fixture, const BatchResults& piece) {
  for (const ReducedFrame& result : piece.frames) {
    for (const PatternBlock& block : piece.patterns) {
      fixture.check_pattern(result.frame.id, block.array(result.row, 0), block.array(result.row, 1));
    }
    if (fixture.config().events)
      fixture.check_events(result.frame.id, bytes_of(result.event_pixels), bytes_of(result.event_counts));
  }
}

}  // namespace

// The batches go round without a pause: first untimed, then timed, and then once more to be checked in full.
Measurement measure_pipeline(const Fixture& fixture, const Setting& setting) {
  Loaded loaded(fixture, setting);
  WorkerPool pipeline(loaded.device, loaded.budget, loaded.profile);
  const std::size_t warm_up = 3 * loaded.budget.lanes;
  std::size_t taken = 0, delivered = 0, timed_frames = 0, checked = 0;
  std::atomic<bool> finished = false;
  std::optional<Clock::time_point> start;
  std::optional<double> elapsed;
  Measurement measurement;

  const auto next = [&] {
    return finished || !pipeline.failure().empty() ? nullptr
                                                   : loaded.batches[taken++ % loaded.batches.size()];
  };
  std::exception_ptr wrong;
  pipeline.start(next, [&](const Batch& batch, const BatchResults& piece) {
    const bool last_piece = piece.first + piece.frames.size() == batch.members.size();
    if (elapsed) {
      try {
        check(fixture, piece);
      } catch (const std::runtime_error&) {
        wrong = std::current_exception();
      }
      if (last_piece && ++checked >= loaded.batches.size()) finished = true;
    } else if (start) {
      timed_frames += std::ranges::count(piece.frames, FrameState::done, &ReducedFrame::state);
      if (last_piece && ++delivered % loaded.budget.lanes == 0 && seconds_since(*start) >= setting.seconds) {
        elapsed = seconds_since(*start);
        measurement.profile = loaded.profile.summary();
      }
    } else if (last_piece && ++delivered == warm_up) {
      loaded.profile.clear();
      start = Clock::now();
    }
  });
  pipeline.join();
  if (!pipeline.failure().empty()) throw DeviceError(pipeline.failure());
  if (wrong) std::rethrow_exception(wrong);
  measurement.figures = {{"us", 1e6 * elapsed.value() / static_cast<double>(timed_frames)},
                         {"limit_us", time_upload(loaded, setting.seconds / 2)},
                         {"batch_frames", static_cast<double>(loaded.batches[0]->members.size())}};
  return measurement;
}

Measurement measure_integration(const Fixture& fixture, const Setting& setting) {
  Loaded loaded(fixture, setting);
  const Batch& batch = *loaded.batches[0];
  const Plan& plan = *batch.job.plan;
  Queue queue(loaded.device, loaded.profile);
  Decoder decoder(queue);
  const DenseFrames& dense = decoder.decode(batch.job.format, batch.slot->data(), batch.encoded);
  queue.wait();
  loaded.profile.clear();

  // As in the daemon, one lane's download overlaps the next one's kernels.
  const std::size_t bytes = dense.count * plan.pattern_bytes();
  std::array<IntegratingWorker, 2> both{{{loaded, bytes}, {loaded, bytes}}};
  std::size_t turn = 0;
  Measurement measurement;
  measurement.figures["us"] = time_queued({&both[0].queue, &both[1].queue}, setting.seconds, [&] {
    IntegratingWorker& lane = both.at(turn++ % 2);
    lane.queue.in_turn([&] {
      lane.integrator.integrate(dense, batch.job.validity, plan.corrections, plan.integrations[0],
                                {lane.patterns});
    });
    lane.queue.download("download_patterns", lane.patterns, 0, bytes, lane.host.data());
    return dense.count;
  });
  const PatternBlock block{both[0].host.data<float>(), plan.integrations[0].bins,
                           plan.integrations[0].arrays};
  for (std::size_t i = 0; i < dense.count; ++i)
    fixture.check_pattern(i, block.array(i, 0), block.array(i, 1));

  const std::size_t lanes = loaded.device.tuning().scan_lanes;
  const std::size_t lines = dense.count * dense.stride / 16;
  const std::uint32_t lane_lines = lanes == 1 ? 16384 : 8;
  measurement.figures["limit_us"] = time_queued({&queue}, setting.seconds / 2, [&] {
    queue.run("read_once", {divide_up(lines, lanes * lane_lines)}, dense.pixels, to_u32(lines), lane_lines,
              both[0].patterns);
    return dense.count;
  });
  measurement.figures["batch_frames"] = dense.count;
  measurement.profile = loaded.profile.summary();
  return measurement;
}

// In place, each pass takes the bits that the last one left as integers again; they are never zeros or
// invalid.
Measurement measure_expression(const Fixture& fixture, const Setting& setting) {
  Loaded loaded(fixture, setting);
  const Batch& batch = *loaded.batches[0];
  const Operations operations({.operations = {{"log(maximum(x, 1))"}}}, loaded.device);
  Queue queue(loaded.device, loaded.profile);
  Decoder decoder(queue);
  OperationRunner in_place(queue);
  const ValidFrames frames{decoder.decode(batch.job.format, batch.slot->data(), batch.encoded),
                           batch.job.validity};
  const DenseFrames& dense = frames.dense;
  const std::size_t pixels = dense.shape.pixels(), last = (dense.count - 1) * dense.stride;
  std::vector<std::int32_t> before(pixels);
  std::vector<float> after(pixels);
  queue.download("download", dense.pixels, last, 4 * pixels, before.data());
  in_place.apply(operations, frames, {});
  queue.download("download", dense.pixels, last, 4 * pixels, after.data());
  queue.wait();
  const auto agrees = [](std::int32_t count, float value) {
    return count < 0 ? std::isnan(value) : std::abs(value - std::log(std::max(count, 1))) < 2e-6;
  };
  if (!std::ranges::equal(before, after, agrees))
    throw std::runtime_error("the expression's values are wrong");

  loaded.profile.clear();
  Measurement measurement;
  measurement.figures["us"] = time_queued({&queue}, setting.seconds,
                                          [&] { return in_place.apply(operations, frames, {}).dense.count; });
  Buffer other;
  other.reserve(loaded.device, dense.count * dense.stride);
  measurement.figures["limit_us"] = time_queued({&queue}, setting.seconds / 2, [&] {
    queue.copy("copy", dense.pixels, other, other.bytes());
    return dense.count;
  });
  measurement.profile = loaded.profile.summary();
  return measurement;
}

Measurement measure_matrix(const Fixture& fixture, const Setting& setting) {
  const Calibration calibration = CalibrationFiles(setting.config).for_series(nullptr);
  const IntegrationConfig& integration = setting.config.integrations.at(0);
  const Shape shape = fixture.format().shape;
  const Clock::time_point start = Clock::now();
  const Matrix matrix = matrix_for(integration, calibration, shape, combined_mask(calibration, shape),
                                   setting.config.limits.matrix_entries);
  lay_out(matrix, layout_for(integration, setting.device->info()),
          {shape, normalization_of(calibration, shape), {}}, setting.device->tuning());
  return {{{"us", 1e6 * seconds_since(start)}}};
}

}  // namespace scatterd::bench
