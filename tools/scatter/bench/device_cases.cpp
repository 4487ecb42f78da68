#include <algorithm>
#include <atomic>
#include <cmath>

#include "daemon/calibration/bins.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/pipeline/worker_pool.hpp"
#include "daemon/stages/decode/decoder.hpp"
#include "daemon/stages/integrate/integrate_stage.hpp"
#include "daemon/stages/operations/operation_runner.hpp"
#include "tools/scatter/bench/loaded.hpp"

namespace scatterd::bench {
namespace {

/// What a batch worker has for integration.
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

void check(const Fixture& fixture, const GroupResults& group, std::uint64_t id, std::size_t row) {
  const bool has_sigma = group.group->find("sigma") != nullptr;
  if (group.group->topic == Topic::pattern)
    fixture.check_pattern(id, group.column("intensity").cell<float>(row),
                          has_sigma ? std::optional(group.column("sigma").cell<float>(row)) : std::nullopt);
  if (group.group->topic == Topic::events)
    fixture.check_events(id, group.column("pixels").bytes(row), group.column("counts").bytes(row));
}

void check(const Fixture& fixture, const BatchResults& reduced) {
  for (const ReducedFrame& result : reduced.frames) {
    for (const GroupResults& group : reduced.groups) check(fixture, group, result.frame.id, result.row);
  }
}

/// Adds up the stages of a profile that are neither copies nor the ledger.
double kernel_microseconds(const std::vector<Profile::Summary>& profile) {
  double milliseconds = 0;
  for (const Profile::Summary& row : profile) {
    if (row.stage.find("load_") == std::string::npos && row.stage != "ledger")
      milliseconds += row.mean * static_cast<double>(row.count);
  }
  return 1e3 * milliseconds;
}

}  // namespace

// The same batches are reduced again and again without a pause: first untimed, then timed, and then once more
// to check all results.
Measurement measure_pipeline(const Fixture& fixture, const Setting& setting) {
  Loaded loaded(fixture, setting);
  WorkerPool workers(loaded.device, loaded.limits, loaded.profile);
  const std::size_t warm_up = 3 * loaded.limits.workers;
  std::size_t taken = 0, delivered = 0, timed_frames = 0, checked = 0;
  std::atomic<bool> finished = false;
  std::optional<Clock::time_point> start;
  std::optional<double> elapsed;
  Measurement measurement;

  const auto next = [&] {
    return finished || !workers.failure().empty() ? nullptr : loaded.batches[taken++ % loaded.batches.size()];
  };
  std::exception_ptr wrong;
  workers.start(next, [&](const Batch& batch, const BatchResults& reduced) {
    const bool ends_batch = reduced.first + reduced.frames.size() == batch.members.size();
    if (elapsed) {
      try {
        check(fixture, reduced);
        for (const GroupResults& group : reduced.groups) {
          if (group.group->name != values_group || !setting.check_values) continue;
          for (const ReducedFrame& result : reduced.frames) setting.check_values(group, result.row);
        }
      } catch (const std::runtime_error&) {
        wrong = std::current_exception();
      }
      if (ends_batch && ++checked >= loaded.batches.size()) finished = true;
    } else if (start) {
      timed_frames += std::ranges::count(reduced.frames, FrameState::done, &ReducedFrame::state);
      if (ends_batch && ++delivered % loaded.limits.workers == 0 &&
          seconds_since(*start) >= setting.seconds) {
        elapsed = seconds_since(*start);
        measurement.profile = loaded.profile.summary();
      }
    } else if (ends_batch && ++delivered == warm_up) {
      loaded.profile.clear();
      start = Clock::now();
    }
  });
  workers.join();
  if (!workers.failure().empty()) throw DeviceError(workers.failure());
  if (wrong) std::rethrow_exception(wrong);
  measurement.figures = {
      {"us", 1e6 * elapsed.value() / static_cast<double>(timed_frames)},
      {"limit_us", time_upload(loaded, setting.seconds / 2)},
      {"batch_frames", static_cast<double>(loaded.batches[0]->members.size())},
      {"kernels_us", kernel_microseconds(measurement.profile) / static_cast<double>(timed_frames)}};
  return measurement;
}

Measurement measure_integration(const Fixture& fixture, const Setting& setting) {
  Loaded loaded(fixture, setting);
  const Batch& batch = *loaded.batches[0];
  const Plan& plan = *batch.spec.plan;
  Queue queue(loaded.device, loaded.profile);
  Decoder decoder(queue);
  const DenseFrames& dense = decoder.decode(batch.spec.format, batch.slot->data(), batch.encoded);
  queue.wait();
  loaded.profile.clear();

  // As in the daemon, one worker's download overlaps the next one's kernels.
  const ColumnGroup& columns = plan.columns(dense.dtype).at(0);
  const Integration& integration =
      dynamic_cast<const IntegrateStage&>(*plan.stages.back()).integrations().at(0);
  const std::size_t bytes = dense.count * columns.record_bytes();
  std::array<IntegratingWorker, 2> both{{{loaded, bytes}, {loaded, bytes}}};
  std::size_t turn = 0;
  Measurement measurement;
  measurement.figures["us"] = time_queued({&both[0].queue, &both[1].queue}, setting.seconds, [&] {
    IntegratingWorker& worker = both.at(turn++ % 2);
    worker.queue.in_turn([&] {
      worker.integrator.integrate(dense, batch.spec.validity, plan.pixels.corrections, integration,
                                  {worker.patterns});
    });
    worker.queue.download("download_patterns", worker.patterns, 0, bytes, worker.host.data());
    return dense.count;
  });
  for (std::size_t i = 0; i < dense.count; ++i) check(fixture, {&columns, both[0].host.data()}, i, i);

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

// The expression runs in place, so each pass reads the floats of the pass before as integers. The timing is
// still fair, as those are never invalid pixels.
Measurement measure_expression(const Fixture& fixture, const Setting& setting) {
  Loaded loaded(fixture, setting);
  const Batch& batch = *loaded.batches[0];
  const Operations operations({.operations = {{"log(maximum(x, 1))"}}}, loaded.device);
  Queue queue(loaded.device, loaded.profile);
  Decoder decoder(queue);
  OperationRunner in_place(queue);
  const ValidFrames frames{decoder.decode(batch.spec.format, batch.slot->data(), batch.encoded),
                           batch.spec.validity};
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
