// Frames in bitshuffle-Zstandard, from the host's memory to patterns, beside libzstd alone.
#include <atomic>

#include "daemon/base/opencl/device.hpp"
#include "daemon/base/parallel.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/codecs/zstd/compression.hpp"
#include "scatterd/reducer.hpp"
#include "scatterd/time.hpp"
#include "tools/scatter/bench/cases.hpp"

namespace scatterd::bench {
namespace {

/// Every core decompresses whole frames, each block into the same place of its cache. Nothing is unshuffled
/// or kept, and the blocks are found beforehand. Gives the microseconds for each frame.
double time_libzstd(const Fixture& fixture, double seconds) {
  std::vector<std::vector<EncodedBlock>> blocks(Fixture::distinct_frames);
  for (std::size_t id = 0; id < blocks.size(); ++id)
    blocks[id] = codec_of(Encoding::bszstd).index(fixture.format(), fixture.frame(id).data);
  std::atomic<std::size_t> frames = 0;
  const Clock::time_point start = Clock::now();
  parallel_for(usable_cores(), [&](std::size_t /*core*/) {
    std::vector<std::uint8_t> planes(blocks[0][0].target_bytes);
    while (seconds_since(start) < seconds) {
      const std::size_t id = frames++ % blocks.size();
      const Bytes frame = fixture.frame(id).data;
      for (const EncodedBlock& block : blocks[id]) {
        if (!block.stored && !zstd_decompress(frame.subspan(block.source, block.source_bytes),
                                              std::span(planes).first(block.target_bytes)))
          throw std::runtime_error("libzstd refuses a block");
      }
    }
  });
  return 1e6 * seconds_since(start) / static_cast<double>(frames);
}

/// Reduces so many frames in one call, checks their patterns, and gives the microseconds for each.
double time_reducer(Reducer& reducer, const Fixture& fixture, std::size_t count) {
  std::vector<Frame> frames(count);
  for (std::size_t id = 0; id < count; ++id) frames[id] = fixture.frame(id);
  const Clock::time_point start = Clock::now();
  const Reduced reduced = reducer.reduce(frames);
  const double elapsed = seconds_since(start);
  const Reduced::Array& patterns = reduced.arrays.at("pattern/q/intensity");
  const std::size_t bins = patterns.shape.at(1);
  for (std::size_t id = 0; id < count; ++id)
    fixture.check_pattern(id, {static_cast<const float*>(patterns.host) + id * bins, bins}, std::nullopt);
  return 1e6 * elapsed / static_cast<double>(count);
}

Measurement measure(const std::string& workload, const Setting& setting) {
  // The frames take long to make, so all rounds share them.
  static std::map<std::string, Fixture> fixtures;
  const Fixture& fixture =
      fixtures
          .try_emplace(workload, with_encoding(workload_named(workload), Encoding::bszstd),
                       IntegrationConfig{.name = "q", .errors = ErrorModel::poisson}, false, setting.folder)
          .first->second;
  Config config = fixture.config();
  config.batch = setting.config.batch;
  const bool is_cpu = setting.device->info().is_cpu();
  config.device.type = is_cpu ? DeviceType::cpu : DeviceType::gpu;
  Reducer reducer(config);
  // The first call pins the memory of every slot, and the second tells how many frames fill the time.
  const std::size_t few = (is_cpu ? 1 : 8) * Fixture::distinct_frames;
  time_reducer(reducer, fixture, few);
  const auto count = static_cast<std::size_t>(1e6 * setting.seconds / time_reducer(reducer, fixture, few));
  return {{{"us", time_reducer(reducer, fixture, std::max(count, few))},
           {"limit_us", time_libzstd(fixture, setting.seconds / 2)},
           {"bytes", fixture.mean_bytes()}}};
}

const OwnCase powder("bszstd", "libzstd alone",
                     [](const Setting& setting) { return measure("powder", setting); });
const OwnCase sparse("bszstd-sparse", "libzstd alone",
                     [](const Setting& setting) { return measure("sparse", setting); });

}  // namespace
}  // namespace scatterd::bench
