#include <algorithm>
#include <atomic>

#include "daemon/batcher/batcher.hpp"
#include "daemon/pipeline/pipeline.hpp"
#include "daemon/pipeline/planner.hpp"
#include "tools/scatter/bench/cases.hpp"

namespace scatterd::bench {
namespace {

/// Full batches that together hold every frame of the fixture, as the daemon's batcher leaves them.
struct Loaded {
  Loaded(const Fixture& fixture, const Setting& setting)
      : device(*setting.device),
        budget(setting.config, device.info()),
        planner(setting.config, device, budget, profile) {
    Recipe recipe;
    const Job job = planner.job_for(recipe, fixture.format());
    Budget roomy = budget;
    roomy.slots = 1;
    for (std::uint64_t id = 0; id < Fixture::distinct_frames;) {
      Batcher batcher(device, roomy, 0, profile);
      std::size_t used = 0;
      for (std::size_t count = 0; count < budget.frames_in_batch(job.format); ++count, ++id) {
        const Frame frame = fixture.frame(id);
        if (count > 0 && (used += padded(frame.data.size())) + padded(frame.data.size()) > budget.slot_bytes)
          break;
        batcher.add(job, {0, frame}, frame.data.size(),
                    [&](auto place) { copy_bytes(frame.data, place.data()); });
      }
      batches.push_back(batcher.next());
    }
  }

  const Device& device;
  Profile profile;
  Budget budget;
  Planner planner;
  std::vector<std::shared_ptr<const Batch>> batches;
};

/// Microseconds for each frame, where `work` queues commands on `queues` and returns their number of frames.
/// Enough of them are queued at a time that waiting costs nothing.
template <class Work>
double time_queued(const std::vector<Queue*>& queues, double seconds, Work work) {
  const int depth = queues[0]->device().info().is_cpu() ? 1 : 32;
  const auto round = [&] {
    std::size_t frames = 0;
    for (int i = 0; i < depth; ++i) frames += work();
    for (Queue* queue : queues) queue->wait();
    return frames;
  };
  round();
  std::size_t frames = 0;
  const Clock::time_point start = Clock::now();
  while (seconds_since(start) < seconds) frames += round();
  return 1e6 * seconds_since(start) / static_cast<double>(frames);
}

/// What a lane has for integration.
struct IntegratingLane {
  IntegratingLane(Loaded& loaded, std::size_t bytes)
      : queue(loaded.device, loaded.profile), integrator(queue), host(loaded.device, bytes) {
    patterns.reserve(loaded.device, bytes);
  }

  Queue queue;
  Integrator integrator;
  Pinned host;
  Buffer patterns;
};

double time_upload(const Loaded& loaded, double seconds) {
  Profile unused;
  Queue queue(loaded.device, unused);
  Buffer target;
  target.reserve(loaded.device, loaded.budget.slot_bytes);
  std::size_t turn = 0;
  return time_queued({&queue}, seconds, [&] {
    const Batch& batch = *loaded.batches[turn++ % loaded.batches.size()];
    queue.upload("upload", batch.slot->data(), batch.encoded.back().offset + batch.encoded.back().bytes,
                 target);
    return batch.members.size();
  });
}

void check(const Fixture& fixture, const Piece& piece) {
  for (const FrameResult& result : piece.frames) {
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
  Pipeline pipeline(loaded.device, loaded.budget, loaded.profile);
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
  pipeline.start(next, [&](const Batch& batch, const Piece& piece) {
    const bool last_piece = piece.first + piece.frames.size() == batch.members.size();
    if (elapsed) {
      try {
        check(fixture, piece);
      } catch (const std::runtime_error&) {
        wrong = std::current_exception();
      }
      if (last_piece && ++checked >= loaded.batches.size()) finished = true;
    } else if (start) {
      timed_frames += std::ranges::count(piece.frames, FrameState::done, &FrameResult::state);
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
  std::array<IntegratingLane, 2> both{{{loaded, bytes}, {loaded, bytes}}};
  std::size_t turn = 0;
  Measurement measurement;
  measurement.figures["us"] = time_queued({&both[0].queue, &both[1].queue}, setting.seconds, [&] {
    IntegratingLane& lane = both.at(turn++ % 2);
    lane.queue.in_turn([&] {
      lane.integrator.integrate(dense, batch.job.validity, plan.corrections, plan.integrations[0],
                                lane.patterns, 0);
    });
    lane.queue.download("download_patterns", lane.patterns, 0, bytes, lane.host.data());
    return dense.count;
  });
  const PatternBlock block{both[0].host.data<float>(), plan.integrations[0].bins};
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

}  // namespace scatterd::bench
