// What the measurements on a device share.
#pragma once

#include "daemon/pipeline/batcher.hpp"
#include "daemon/pipeline/series_planner.hpp"
#include "tools/scatter/bench/cases.hpp"

namespace scatterd::bench {

/// Full batches that together hold every frame of the fixture, as the daemon's batcher leaves them.
struct Loaded {
  Loaded(const Fixture& fixture, const Setting& setting)
      : device(*setting.device), limits(setting.config, device.info()) {
    SeriesPlanner planner(std::make_shared<Planner>(setting.config, std::vector{&device}, profile, nullptr,
                                                    setting.cake_arrays));
    const BatchSpec spec = planner.spec_for(0, fixture.format(), fixture.frame(0).data.size());
    BatchLimits one_slot = limits;
    one_slot.slots = 1;
    for (std::uint64_t id = 0; id < Fixture::distinct_frames;) {
      Batcher batcher(device, one_slot, 0, profile);
      batcher.prepare(spec, 2 * fixture.frame(id).data.size(), 1);
      std::size_t used = 0;
      for (std::size_t count = 0; count < spec.most_frames; ++count, ++id) {
        const Frame frame = fixture.frame(id);
        if (count > 0 && (used += padded(frame.data.size())) + padded(frame.data.size()) > limits.slot_bytes)
          break;
        batcher.add(spec, {0, frame}, frame.data.size(),
                    [&](auto place) { copy_bytes(frame.data, place.data()); });
      }
      batches.push_back(batcher.next());
    }
  }

  const Device& device;
  Profile profile;
  BatchLimits limits;
  std::vector<std::shared_ptr<const Batch>> batches;
};

/// Gives the microseconds for each frame. `work` queues commands on `queues`, and returns the number of
/// frames that they cover. It is called often enough between waits that the waiting costs nothing.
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

inline double time_upload(const Loaded& loaded, double seconds) {
  Profile unused;
  Queue queue(loaded.device, unused);
  Buffer target;
  target.reserve(loaded.device, loaded.limits.slot_bytes);
  std::size_t turn = 0;
  return time_queued({&queue}, seconds, [&] {
    const Batch& batch = *loaded.batches[turn++ % loaded.batches.size()];
    queue.upload("upload", batch.slot->data(), batch.encoded.back().offset + batch.encoded.back().bytes,
                 target);
    return batch.members.size();
  });
}

}  // namespace scatterd::bench
