#include "daemon/inputs/inputs.hpp"

#include <catch2/catch.hpp>
#include <future>

#include "scatterd/errors.hpp"
#include "tests/support/rig.hpp"

namespace scatterd::test {
namespace {

using namespace std::chrono_literals;

/// Announces four frames and sends three: one from memory, one read in place and one that cannot be read.
class ThreeFrames final : public Source {
 public:
  explicit ThreeFrames(std::future<void> may_idle) : may_idle_(std::move(may_idle)) {}

  void run(Intake& intake, std::stop_token stop) override {
    const FrameFormat format{{2, 3}, Dtype::uint8, Encoding::raw};
    const std::vector<std::uint8_t> pixels{0, 1, 0, 2, 0, 3};
    intake.submit(StartMessage{.series = "scan", .frames = 4});
    intake.submit(FramesMessage{"scan", {{0, format, pixels}}});
    intake.submit("scan", {1, format}, pixels.size(),
                  [&](std::span<std::uint8_t> place) { std::ranges::copy(pixels, place.begin()); });
    intake.submit("scan", {2, format}, pixels.size(),
                  [](std::span<std::uint8_t>) { throw InputError("the cable is loose"); });
    intake.submit(EndMessage{"scan", 4});
    intake.reject("it is noise");
    may_idle_.wait();
    intake.set_idle(true);
    while (!stop.stop_requested()) std::this_thread::sleep_for(1ms);
    intake.reject("it came with the stop");
  }

 private:
  std::future<void> may_idle_;
};

class NoFrames final : public Source {
 public:
  void run(Intake&, std::stop_token) override {}
};

TEST_CASE("a source's frames reach the ledger, and its series times out only once every source is idle") {
  Config config = parse_config(R"({"events": {}, "series": {"grace_s": 0.05}})", "/");
  config.device = device_config();
  Engine engine(config, nullptr, devices().front());
  {
    std::optional<Inputs> inputs;
    std::promise<void> may_idle;  // It is destroyed first, so that a failure cannot leave the source waiting.
    Sources sources;
    sources.push_back(std::make_unique<NoFrames>());
    sources.push_back(std::make_unique<ThreeFrames>(may_idle.get_future()));
    inputs.emplace(engine, std::move(sources));
    const auto closes_within = [&](double seconds) {
      for (const auto start = Clock::now(); seconds_since(start) < seconds;) {
        engine.tick(inputs->quiet_seconds());
        if (const auto series = engine.series("scan", 0.01); series && series->reason) return true;
      }
      return false;
    };
    CHECK_FALSE(closes_within(0.2));
    CHECK(inputs->quiet_seconds() == 0);
    may_idle.set_value();
    REQUIRE(closes_within(600));
  }
  const SeriesStatus series = engine.series("scan", 0).value();
  CHECK(series.totals.done == 2);
  CHECK(series.totals.corrupt == 1);
  CHECK(series.totals.missing == 1);
  CHECK_THAT(series.first_error, Catch::Contains("the cable is loose"));
  CHECK(engine.status().bad_messages == 2);
}

TEST_CASE("a frame is read once, even if it differs from the first of its series") {
  Config config = parse_config(R"({"events": {}, "inputs": [{"bind": "ipc:///unused"}]})", "/");
  config.device = device_config();
  Engine engine(config, nullptr, devices().front());
  std::vector<int> reads(3);
  for (std::uint32_t id = 0; id < reads.size(); ++id) {
    const FrameFormat format{{id == 0 ? 2U : 4U, 3}, Dtype::uint8, Encoding::raw};
    engine.submit("scan", {id, format}, format.shape.pixels(), [&](std::span<std::uint8_t> place) {
      std::ranges::fill(place, 1);
      ++reads[id];
    });
  }
  engine.finish();
  CHECK(reads == std::vector{1, 1, 1});
  CHECK(engine.series("scan", 0).value().totals.done == 2);
}

}  // namespace
}  // namespace scatterd::test
