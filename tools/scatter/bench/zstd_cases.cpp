// Frames in bitshuffle-Zstandard, from pinned memory to patterns, beside libzstd alone.
#include <atomic>

#include "daemon/base/parallel.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/codecs/zstd/compression.hpp"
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

Measurement measure(const std::string& workload, Setting setting) {
  // The frames take long to make, so all rounds share them.
  static std::map<std::string, Fixture> fixtures;
  const Fixture& fixture =
      fixtures
          .try_emplace(workload, with_encoding(workload_named(workload), Encoding::bszstd),
                       IntegrationConfig{.name = "q", .errors = ErrorModel::poisson}, false, setting.folder)
          .first->second;
  const BatchConfig batch = setting.config.batch;
  setting.config = fixture.config();
  setting.config.batch = batch;
  Measurement measurement = measure_pipeline(fixture, setting);
  measurement.figures["limit_us"] = time_libzstd(fixture, setting.seconds / 2);
  measurement.figures["bytes"] = fixture.mean_bytes();
  return measurement;
}

const OwnCase powder("bszstd", "libzstd alone",
                     [](const Setting& setting) { return measure("powder", setting); });
const OwnCase sparse("bszstd-sparse", "libzstd alone",
                     [](const Setting& setting) { return measure("sparse", setting); });

}  // namespace
}  // namespace scatterd::bench
