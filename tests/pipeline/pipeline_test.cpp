#include "daemon/pipeline/worker_pool.hpp"

#include <catch2/catch.hpp>
#include <numeric>

#include "daemon/pipeline/memory_check.hpp"
#include "daemon/pipeline/self_check.hpp"
#include "proto/codecs/codecs.hpp"
#include "scatterd/engine.hpp"
#include "scatterd/errors.hpp"
#include "tests/support/rig.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd::test {
namespace {

using Catch::Matchers::Contains;

struct Kept {
  FrameState state;
  std::vector<float> patterns;
  std::vector<std::uint32_t> pixels, counts;

  bool operator==(const Kept&) const = default;
};
using Record = std::map<std::uint64_t, Kept>;

class Recorder : public ResultSink {
 public:
  explicit Recorder(Record& record) : record_(record) {}
  void opened(const std::shared_ptr<const Series>&) override {}
  void closed(const std::shared_ptr<const Series>&, const SeriesEnd&) override {}
  void reduced(const SeriesResults& results) override {
    for (const ReducedFrame& result : results.frames) {
      Kept& kept = record_[result.frame.id] = {result.state};
      if (result.state != FrameState::done) continue;
      const auto append = [&]<class T>(std::vector<T>& to, std::string_view group, std::string_view column) {
        std::ranges::copy(results.column(group, column).cell<T>(result.row), std::back_inserter(to));
      };
      append(kept.pixels, "events", "pixels");
      append(kept.counts, "events", "counts");
      for (const char* integration : {"q", "t"}) {
        for (const Column& column : results.find(integration)->group->columns)
          append(kept.patterns, integration, column.name);
      }
    }
  }

 private:
  Record& record_;
};

Config small_config(const Scratch& folder) {
  folder.write("a.poni",
               "PixelSize1: 1e-4\nPixelSize2: 1e-4\nDistance: 0.1\nPoni1: 0.004\nPoni2: 0.01\nWavelength: "
               "1e-10\nRot1: 0\nRot2: 0\nRot3: 0\n");
  return parse_config(R"({"geometry": "a.poni", "events": {}, "batch": {"timeout_ms": 1000}, "integrations": [
      {"name": "q", "bins": 50, "errors": "poisson"}, {"name": "t", "bins": 9, "unit": "2th_deg", "split": "no"}]})",
                      folder.path());
}

Record reduce(const Config& config, const FrameFormat& format, const std::vector<Stream>& streams,
              std::shared_ptr<Device> device = devices().front()) {
  Record record;
  Engine engine(config, std::make_unique<Recorder>(record), std::move(device));
  for (std::size_t id = 0; id < streams.size(); ++id) {
    engine.submit(FramesMessage{"run", {{.id = id, .format = format, .data = streams[id]}}});
  }
  engine.finish();
  CHECK(engine.status().frames.received == streams.size());
  return record;
}

}  // namespace

TEST_CASE("results are the same bits for every batch size and encoding, and a bad frame fails alone",
          "[kernels]") {
  const Scratch folder;
  Config config = small_config(folder);
  std::mt19937 random(11);
  FrameFormat format{{101, 203}, Dtype::int32};
  std::vector<Stream> frames(40);
  for (Stream& frame : frames) frame = random_counts(random, format, 0.05, random() % 2 == 0 ? 0.001 : 0);

  std::optional<Record> first;
  for (const Encoding encoding : {Encoding::raw, Encoding::byte_offset, Encoding::bslz4}) {
    format.encoding = encoding;
    std::vector<Stream> streams(frames.size());
    for (std::size_t i = 0; i < frames.size(); ++i) streams[i] = encode_frame(format, frames[i]);
    streams[12].push_back(1);
    for (const std::uint32_t size : {1, 7, 32}) {
      config.batch.frames = size;
      const Record record = reduce(config, format, streams);
      if (!first) first = record;
      CAPTURE(name_of(encoding), size);
      REQUIRE((record == *first));
    }
  }
  for (const auto& [id, kept] : *first) {
    CHECK(kept.state == (id == 12 ? FrameState::corrupt : FrameState::done));
    CHECK(kept.pixels.empty() == (id == 12));
  }
  CHECK(first->size() == frames.size());
}

TEST_CASE("frames with more events than any buffer holds come out whole", "[kernels]") {
  const Scratch folder;
  Config config = small_config(folder);
  config.limits.memory_mb = 64;
  const FrameFormat format{{500, 601}, Dtype::uint8};
  REQUIRE(BatchLimits(config, devices().front()->info()).result_bytes < 8 * format.shape.pixels() / 2);
  std::vector<Stream> frames(5, Stream(format.shape.pixels(), 3));
  frames[1].assign(frames[1].size(), 0);
  frames[2] = frames[1];
  frames[2][77] = 9;

  const Record record = reduce(config, format, frames);
  std::vector<std::uint32_t> all(format.shape.pixels());
  std::iota(all.begin(), all.end(), 0);
  for (const std::uint64_t id : {0, 3, 4}) {
    CHECK((record.at(id).pixels == all));
    CHECK((record.at(id).counts == std::vector<std::uint32_t>(all.size(), 3)));
    CHECK(record.at(id).patterns.at(20) == Approx(3).epsilon(0.2));
  }
  CHECK(record.at(1).pixels.empty());
  CHECK(record.at(2).pixels == std::vector<std::uint32_t>{77});
}

TEST_CASE("a config that a program has built is checked like one from a file", "[kernels]") {
  const Scratch folder;
  const auto refusal = [&](auto change) {
    Config config = small_config(folder);
    change(config);
    const Engine engine(config, nullptr, devices().front());
  };
  CHECK_NOTHROW(refusal([](Config&) {}));
  CHECK_THROWS_WITH(refusal([](Config& config) { config.batch.frames = 0; }), Contains("batch.frames"));
  CHECK_THROWS_WITH(refusal([](Config& config) { config.integrations[1].name = "q"; }),
                    Contains("integrations[1].name"));
  CHECK_THROWS_WITH(refusal([](Config& config) { config.stages["absent"] = "{}"; }), Contains("is no stage"));
  CHECK_THROWS_WITH(refusal([](Config& config) { config.stages["projection"] = R"({"rows": 3})"; }),
                    Contains("rows"));
}

TEST_CASE("a reload takes a config that a program has changed", "[kernels]") {
  const Scratch folder;
  Config config = small_config(folder);
  Record record;
  Engine engine(config, std::make_unique<Recorder>(record), devices().front());
  const FrameFormat format{{30, 40}, Dtype::uint8, Encoding::raw};
  const Stream pixels(format.shape.pixels(), 1);
  engine.submit(FramesMessage{"before", {{.id = 0, .format = format, .data = pixels}}});
  CHECK_FALSE(engine.reload(config).changed);
  config.integrations[0].binning.bins = 7;
  CHECK(engine.reload(config).changed);
  CHECK(engine.config()->integrations[0].binning.bins == 7);
  engine.submit(FramesMessage{"after", {{.id = 1, .format = format, .data = pixels}}});
  const Record expected = reduce(config, format, {pixels});
  config.batch.frames = 3;
  CHECK_THROWS_WITH(engine.reload(config), Contains("batch needs a restart"));
  engine.finish();
  CHECK(record.at(1).patterns.size() < record.at(0).patterns.size());
  CHECK(record.at(1) == expected.at(0));
}

TEST_CASE("a sink that throws is reported, and costs the file nothing", "[kernels]") {
  struct Thrower : ResultSink {
    void opened(const std::shared_ptr<const Series>&) override {}
    void reduced(const SeriesResults&) override { throw std::runtime_error("no room"); }
    void closed(const std::shared_ptr<const Series>&, const SeriesEnd&) override {}
  };
  const Scratch folder;
  Config config = small_config(folder);
  config.write = WriteConfig{folder.path()};
  Engine engine(config, std::make_unique<Thrower>(), devices().front());
  const Stream pixels(600, 1);
  engine.submit(FramesMessage{"run", {{.format = {{20, 30}, Dtype::uint8}, .data = pixels}}});
  engine.submit(EndMessage{"run", 1});
  engine.finish();
  CHECK_THAT(engine.trouble(), Contains("no room"));
  CHECK(engine.series("run", 0).value().verdict == "whole");
}

TEST_CASE("batches shrink to fit the device, and only a frame that cannot is refused", "[kernels]") {
  const auto frames_in_batch = [](std::size_t device_mib, Shape shape, Dtype sent, std::uint64_t bins = 1) {
    const DeviceInfo device{
        .status = {.name = "Small GPU", .type = "gpu", .memory_bytes = device_mib * mebibyte},
        .largest_buffer = device_mib * mebibyte / 4};
    const ColumnGroup cake{.name = "cake",
                           .columns = {{.name = "sums", .type = ColumnType::float32, .shape = {bins}}}};
    Plan plan{.description = std::make_shared<ReductionInfo>(
                  ReductionInfo{.shape = shape, .columns = {{sent, {cake}}}})};
    Config config;
    config.batch.frames = 4096;
    config.limits.memory_mb = 256;
    fit_batches(plan, BatchLimits(config, device), device);
    return plan.batch_frames.at(sent).dense;
  };
  // A batch is one buffer, of a quarter of the memory at most, and a frame has 17.06 MiB.
  CHECK(frames_in_batch(2048, {2162, 2068}, Dtype::int32) == 30);
  // Here the results are the largest buffer, with 240,000 bytes for each frame.
  CHECK(frames_in_batch(2048, {128, 128}, Dtype::uint8, 60'000) == 512 * mebibyte / 240'000);
  CHECK(frames_in_batch(8192, {128, 128}, Dtype::uint8, 60'000) == 4096);
  CHECK_THROWS_WITH(frames_in_batch(64, {2162, 2068}, Dtype::int32),
                    Contains("Small GPU, which has 64 MiB") && Contains("Lower batch.in_flight"));
}

TEST_CASE("the self-check passes with every tuning under test", "[kernels]") {
  for (const auto& device : devices()) {
    Profile profile;
    const BatchLimits limits(Config(), device->info());
    BatchWorker worker(*device, limits, profile);
    CHECK_NOTHROW(self_check(*device, limits, worker));
  }
}

TEST_CASE("a device is chosen by type, name or index, and never replaced by another") {
  const auto make = [](std::uint32_t platform, std::uint32_t index, const char* name, const char* type) {
    return DeviceInfo{
        .platform = platform, .index_in_platform = index, .status = {name, "", type}, .has_doubles = true};
  };
  std::vector<DeviceInfo> all{make(0, 0, "Xeon", "cpu"), make(1, 0, "NVIDIA A100", "gpu"),
                              make(1, 1, "NVIDIA H100", "gpu")};
  const auto chosen = [&](const DeviceConfig& config) { return choose_device(all, config).status.name; };
  CHECK(chosen({}) == "NVIDIA A100");
  CHECK(chosen({.type = DeviceType::cpu}) == "Xeon");
  CHECK(chosen({.name = "h100"}) == "NVIDIA H100");
  CHECK(chosen({.index = 1}) == "NVIDIA A100");
  CHECK(chosen({.platform = 1, .index = 1}) == "NVIDIA H100");
  CHECK_THROWS_WITH(chosen({.type = DeviceType::cpu, .name = "H100"}), Contains("Xeon") && Contains("A100"));
  all[1].has_doubles = false;
  CHECK(chosen({}) == "NVIDIA H100");
  all.resize(1);
  CHECK(chosen({}) == "Xeon");
  CHECK_THROWS_AS(chosen({.type = DeviceType::gpu}), InputError);
  all[0].has_doubles = false;
  CHECK_THROWS_WITH(chosen({}), Contains("double precision"));
}

}  // namespace scatterd::test
