#include "daemon/series/late_value_joiner.hpp"

#include <catch2/catch.hpp>
#include <cmath>
#include <random>

#include "tests/support/results.hpp"

namespace scatterd::test {
namespace {

/// A joiner that waits for the monitor and the angle, and a record of what it has let through.
struct Rig : Results {
  struct Passed {
    double monitor, angle;
    bool bad_monitor;
    std::map<std::string, float> second_bin;  ///< By column.
    std::vector<std::uint32_t> pixels;
  };

  explicit Rig(double timeout_s = 3600, std::uint64_t memory_mb = 2048) {
    config.late_values = {{"monitor", "angle"}, timeout_s};
    config.limits.memory_mb = memory_mb;
    joiner.emplace(
        config, [this](const SeriesResults& results) { record(results); },
        [this](const auto& series, const SeriesEnd&) { closed.push_back(series->name); });
  }

  std::shared_ptr<const Series> open(const std::string& name) {
    std::shared_ptr<const Series> series = series_named(name);
    joiner->opened(series);
    return series;
  }

  /// The results are gone when this returns, as the pipeline's are.
  void frames(const std::shared_ptr<const Series>& series, const std::vector<std::uint64_t>& ids,
              std::size_t skipped = 0) {
    SeriesResults results = done(series, ids);
    results.frames.erase(results.frames.begin(),
                         results.frames.begin() + static_cast<std::ptrdiff_t>(skipped));
    for (ReducedFrame& result : results.frames) result.frame.values.clear();
    joiner->hold(results);
  }

  void values(const std::string& series, std::uint64_t id, double monitor, double angle) {
    joiner->take({series, {{.id = id, .monitor = monitor, .values = {angle}}}});
  }

  void record(const SeriesResults& results) {
    for (std::size_t i = 0; i < results.frames.size(); ++i) {
      const auto& [frame, state, row, bad_monitor] = results.frames[i];
      order.push_back(frame.id);
      if (state != FrameState::done) continue;
      const auto pixels = results.column("events", "pixels").cell<std::uint32_t>(row);
      Passed& one = passed[frame.id] = {frame.monitor,
                                        results.values("angle")[i],

                                        bad_monitor,
                                        {},
                                        {pixels.begin(), pixels.end()}};
      for (const Column& column : results.find("q")->group->columns)
        one.second_bin[column.name] = results.column("q", column.name).cell<float>(row)[1];
    }
  }

  std::optional<LateValueJoiner> joiner;
  std::map<std::uint64_t, Passed> passed;
  std::vector<std::uint64_t> order;
  std::vector<std::string> closed;
};

TEST_CASE("a frame waits for all its late values, and a late monitor scales its columns") {
  Rig rig;
  rig.frames(rig.open("s"), {3});
  rig.values("s", 3, 4, no_value);
  rig.values("other", 3, 1, 1);
  CHECK(rig.order.empty());
  rig.values("s", 3, 999, 7);  // The first monitor stays.
  const Rig::Passed& frame = rig.passed.at(3);
  CHECK((frame.monitor == 4 && frame.angle == 7 && !frame.bad_monitor));
  CHECK(frame.second_bin == std::map<std::string, float>{{"intensity", pattern_value(3, 0, 1) / 4},
                                                         {"sigma", pattern_value(3, 1, 1) / 4},
                                                         {"sum_signal", pattern_value(3, 2, 1)},
                                                         {"sum_variance", pattern_value(3, 3, 1)},
                                                         {"sum_normalization", pattern_value(3, 4, 1) * 4},
                                                         {"count", pattern_value(3, 5, 1)}});
}

TEST_CASE("frames that share their columns with another series keep their own cells") {
  Rig rig;
  rig.frames(rig.open("s"), {1, 2, 3, 4}, 2);
  for (const std::uint64_t id : {3, 4}) rig.values("s", id, 1, 0);
  CHECK(rig.order == std::vector<std::uint64_t>{3, 4});
  for (const auto& [id, frame] : rig.passed) {
    CHECK(frame.pixels == event_pixels(id, rig.event_scale));
    CHECK(frame.second_bin.at("intensity") == pattern_value(id, 0, 1));
  }
}

TEST_CASE("a frame without a usable monitor goes on flagged, with no intensities") {
  const bool times_out = GENERATE(false, true);
  Rig rig(times_out ? 0 : 3600);
  rig.frames(rig.open("s"), {1});
  times_out ? rig.joiner->keep_time(0) : rig.values("s", 1, 0, 5);
  const Rig::Passed& frame = rig.passed.at(1);
  CHECK((frame.bad_monitor && std::isnan(frame.second_bin.at("intensity"))));
  CHECK(frame.second_bin.at("sum_signal") == pattern_value(1, 2, 1));
}

TEST_CASE("the wait for late values counts from the first time that is given after the frame") {
  Rig rig(5);
  const auto series = rig.open("s");
  rig.joiner->keep_time(1);
  rig.frames(series, {0});
  for (const double now : {100.0, 104.9}) rig.joiner->keep_time(now);
  CHECK(rig.order.empty());
  rig.joiner->keep_time(105);
  CHECK((rig.passed.at(0).bad_monitor && series->shortfalls.bad_monitors == 1 &&
         series->shortfalls.missing_values == 1));
}

TEST_CASE("values with no series are for the one that opened last, and for no other") {
  Rig rig;
  rig.values("", 0, 9, 9);
  rig.frames(rig.open("former"), {1});
  const auto latest = rig.open("latest");
  rig.frames(latest, {0});
  rig.values("", 0, 2, 3);
  rig.joiner->closed(latest, {});
  rig.values("", 1, 9, 9);
  CHECK((rig.order == std::vector<std::uint64_t>{0} && rig.passed.at(0).angle == 3));
}

TEST_CASE("a series closes only after its waiting frames, and a failed frame waits for no value") {
  Rig rig;
  const auto series = rig.open("s");
  rig.joiner->hold(Results::failed(series, 9, FrameState::corrupt));
  CHECK(rig.order == std::vector<std::uint64_t>{9});
  rig.frames(series, {0});
  rig.joiner->closed(series, {});
  CHECK(rig.closed.empty());
  rig.values("s", 0, 2, 1);
  CHECK((rig.passed.at(0).monitor == 2 && rig.closed == std::vector<std::string>{"s"}));
}

TEST_CASE("values that no frame took do not reach the next series of that name") {
  Rig rig;
  const auto first = rig.open("s");
  rig.values("s", 0, 2, 1);
  rig.joiner->closed(first, {});
  rig.frames(rig.open("s"), {0});
  CHECK(rig.order.empty());
  rig.joiner->release(true);
  CHECK(rig.passed.at(0).bad_monitor);
}

TEST_CASE("the oldest results go on when those that wait fill their share of the memory") {
  Rig rig(3600, 16);
  rig.event_scale = 20'000;  // Each frame then has 160 kB of events, and the share is 2 MiB.
  const auto series = rig.open("s");
  for (std::uint64_t i = 0; i < 20; ++i) rig.frames(series, {1 + 5 * i});
  CHECK(rig.order == std::vector<std::uint64_t>{1, 6, 11, 16, 21, 26, 31});
}

TEST_CASE("frames and values in any order are joined, and frames keep their order") {
  std::mt19937 random(5);
  for (int trial = 0; trial < 50; ++trial) {
    constexpr std::uint64_t count = 12;
    std::vector<std::uint64_t> steps(2 * count), arrived;
    std::iota(steps.begin(), steps.end(), 0);
    std::ranges::shuffle(steps, random);
    Rig rig;
    const auto series = rig.open("s");
    for (const std::uint64_t step : steps) {
      const std::uint64_t id = step % count;
      if (step < count) {
        rig.frames(series, {arrived.emplace_back(id)});
      } else {
        rig.values("s", id, static_cast<double>(1 + id), -static_cast<double>(id));
      }
    }
    REQUIRE(rig.order == arrived);
    for (const auto& [id, frame] : rig.passed) {
      const auto number = static_cast<double>(id);
      REQUIRE((frame.monitor == 1 + number && frame.angle == -number));
      REQUIRE(frame.second_bin.at("intensity") == Approx(pattern_value(id, 0, 1) / (1 + number)));
    }
  }
}

}  // namespace
}  // namespace scatterd::test
