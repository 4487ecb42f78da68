#include <cmath>
#include <utility>

#include "daemon/pipeline/worker_pool.hpp"
#include "daemon/series/aggregator.hpp"
#include "daemon/stages/decode/decoder.hpp"
#include "scatterd/sink.hpp"
#include "tools/scatter/bench/loaded.hpp"
#include "tools/scatter/correlate/pixel_lists.hpp"

namespace scatterd::bench {
namespace {

constexpr std::size_t slab_frames = 8 * Fixture::distinct_frames;

/// Every event must be in its frame, in order, and there must be as many as the frames have.
void check_lists(const Fixture& fixture, std::size_t frames, std::span<const std::uint64_t> offsets,
                 const std::uint32_t* times, const std::uint32_t* counts) {
  std::size_t events = 0;
  std::vector<Bytes> pixels;
  for (std::size_t id = 0; id < Fixture::distinct_frames; ++id) {
    const Bytes frame = pixels.emplace_back(fixture.frame(id).data);
    events +=
        (frame.size() - std::ranges::count(frame, 0)) * divide_up(frames - id, Fixture::distinct_frames);
  }
  bool right = offsets.back() == events;
  for (std::size_t pixel = 0; right && pixel + 1 < offsets.size(); ++pixel) {
    for (std::size_t i = offsets[pixel]; i < offsets[pixel + 1]; ++i) {
      right &= times[i] < frames && (i == offsets[pixel] || times[i - 1] < times[i]) && counts[i] != 0 &&
               counts[i] == pixels[times[i] % pixels.size()][pixel];
    }
  }
  if (!right) throw std::runtime_error("the pixel-major lists are wrong");
}

/// The frames are independent of each other, and repeat, so g2 is 1 at the first lags.
class G2Check final : public ResultSink {
 public:
  explicit G2Check(bool& right) : right_(right) {}
  void opened(const std::shared_ptr<const Series>& /*series*/) override {}
  void reduced(const SeriesResults& /*results*/) override {}
  void closed(const std::shared_ptr<const Series>& /*series*/, const SeriesEnd& /*end*/) override {}

  void derived(const std::shared_ptr<const Series>& /*series*/, const DerivedResult& derived) override {
    if (derived.topic != Topic::g2 || derived.arrays.at(1).bytes.empty()) return;
    double first = 0;
    std::memcpy(&first, derived.arrays.at(1).bytes.data(), sizeof first);
    right_ = std::abs(first - 1) < 0.05;
  }

 private:
  bool& right_;
};

/// Microseconds for each frame of a series that goes through the pipeline and the aggregator.
double time_series(const Fixture& fixture, const Setting& setting, Measurement& measurement) {
  Loaded loaded(fixture, setting);
  WorkerPool workers(loaded.device, loaded.limits, loaded.profile);
  bool right = !setting.config.xpcs;
  SinkDispatcher sinks, dispatcher;
  sinks.add("check", std::make_unique<G2Check>(right));
  dispatcher.add("deriver", make_aggregator(setting.config, {&loaded.device}, loaded.profile, sinks,
                                            [&](std::string_view why) { workers.fail(why); }));
  const auto series = std::make_shared<Series>();
  series->config = std::make_shared<Config>(setting.config);
  constexpr std::uint64_t warm_up = 512;
  std::uint64_t taken = 0, frames = 0, untimed = 0;
  std::atomic<bool> finished = false;
  Clock::time_point start;
  workers.start(
      [&] {
        return finished || !workers.failure().empty() ? nullptr
                                                      : loaded.batches[taken++ % loaded.batches.size()];
      },
      [&](const Batch& batch, BatchResults reduced) {
        if (frames < warm_up)
          std::tie(start, untimed) = std::pair(Clock::now(), frames + reduced.frames.size());
        for (ReducedFrame& result : reduced.frames) result.frame.id = frames++;
        SeriesResults results{series,         std::move(reduced.frames), batch.spec.plan->description, {},
                              reduced.memory, reduced.on_device};
        dispatcher.post([results = std::move(results)](ResultSink& sink) { sink.reduced(results); });
        finished = seconds_since(start) >= setting.seconds;
      });
  workers.join();
  dispatcher.post([&](ResultSink& sink) { sink.closed(series, {.length = frames}); });
  dispatcher.post([&](ResultSink& /*sink*/) {
    measurement.figures["us"] = 1e6 * seconds_since(start) / static_cast<double>(frames - untimed);
  });
  dispatcher.close();
  sinks.close();
  if (!workers.failure().empty()) throw DeviceError(workers.failure());
  if (!right) throw std::runtime_error("g2 is wrong");
  measurement.profile = loaded.profile.summary();
  return measurement.figures.at("us");
}

}  // namespace

Measurement measure_pixel_lists(const Fixture& fixture, const Setting& setting, std::size_t frames) {
  const Device& device = *setting.device;
  const FrameFormat& format = fixture.format();
  const Pinned slot(device, slab_frames * padded(format.decoded_bytes()));
  std::vector<EncodedFrame> places;
  for (std::size_t id = 0; id < slab_frames; ++id) {
    places.push_back({id * padded(format.decoded_bytes()), format.decoded_bytes()});
    copy_bytes(fixture.frame(id).data, slot.data() + places.back().offset);
  }
  Profile profile;
  std::array<Queue, 2> queues{Queue(device, profile), Queue(device, profile)};
  std::array<Decoder, 2> decoders{Decoder(queues[0]), Decoder(queues[1])};
  const Buffer usable(device, usable_bits(std::vector<std::uint8_t>(format.shape.pixels())));
  PixelLists lists(device, profile, format.shape, device.info().is_cpu() ? 1 << 22 : 1 << 25);
  Pinned times, counts;
  const auto upload = [&](std::size_t slab) {
    return &decoders.at(slab % 2).decode(
        format, slot.data(), std::span(places).first(std::min(slab_frames, frames - slab * slab_frames)));
  };
  // A CPU reads the frames where they lie, as numpy does.
  DenseFrames in_place = *upload(0);
  queues[0].wait();
  if (device.info().is_cpu()) in_place.pixels = Buffer::in_place(device, slot.data(), slot.bytes());
  const auto bring = [&](std::size_t slab) {
    in_place.count = to_u32(std::min(slab_frames, frames - slab * slab_frames));
    return device.info().is_cpu() ? in_place : *upload(slab);
  };
  const std::size_t slabs = divide_up(frames, slab_frames);
  std::span<const std::uint64_t> offsets;
  const auto make_lists = [&] {
    lists.clear();
    DenseFrames next = bring(0);
    for (std::size_t slab = 0; slab < slabs; ++slab) {
      const DenseFrames current = next;
      lists.add(queues.at(slab % 2), current, {}, 1, usable, [&] {
        if (slab + 1 < slabs) next = bring(slab + 1);
      });
    }
    times.reserve(device, lists.events() * sizeof(std::uint32_t));
    counts.reserve(device, times.bytes());
    offsets = lists.finish(times.data<std::uint32_t>(), counts.data<std::uint32_t>());
  };
  const auto upload_all = [&] {
    for (std::size_t slab = 0; slab < slabs; ++slab) upload(slab);
    for (Queue& queue : queues) queue.wait();
  };
  const auto time = [&](const auto& work) {
    const Clock::time_point start = Clock::now();
    work();
    return 1e6 * seconds_since(start) / static_cast<double>(frames);
  };

  // The speed of uploads drifts on a shared host, so the case and its limit are timed in turns, and each
  // reports its median.
  make_lists();
  std::vector<double> ours, limits;
  for (const Clock::time_point start = Clock::now();
       ours.size() < 3 || seconds_since(start) < setting.seconds;) {
    limits.push_back(time(upload_all));
    profile.clear();
    ours.push_back(time(make_lists));
  }
  check_lists(fixture, frames, offsets, times.data<std::uint32_t>(), counts.data<std::uint32_t>());
  std::ranges::sort(ours);
  std::ranges::sort(limits);
  Measurement measurement{{{"us", ours[ours.size() / 2]}, {"limit_us", limits[limits.size() / 2]}},
                          profile.summary()};
  measurement.figures["device_mib"] = static_cast<double>(lists.device_bytes() + 2 * slot.bytes()) / mebibyte;
  return measurement;
}

Measurement measure_live_g2(const Fixture& fixture, const Setting& setting) {
  Measurement measurement;
  const double alone = time_series(fixture, setting, measurement);
  Setting with_g2 = setting;
  with_g2.config.xpcs = {.rings = Binning{.bins = 16, .split = Split::no}};
  with_g2.config.limits.memory_mb = setting.device->info().is_cpu() ? 4096 : setting.config.limits.memory_mb;
  time_series(fixture, with_g2, measurement);
  measurement.figures["limit_us"] = alone;
  return measurement;
}

}  // namespace scatterd::bench
