#include "daemon/series/ledger.hpp"

#include <catch2/catch.hpp>
#include <future>
#include <random>
#include <set>

#include "scatterd/config.hpp"

namespace scatterd {
namespace {

using enum FrameState;
using Calls = std::vector<std::string>;

constexpr double grace = 2, silence = 60;

/// What a sink was told of one series.
struct Heard {
  std::shared_ptr<const Series> series;
  std::map<std::uint64_t, FrameState> rows;
  std::optional<SeriesEnd> end;
  bool out_of_turn = false;  ///< A call came after the close, or changed a row that was done.
};

class Recorder : public ResultSink {
 public:
  Recorder(Calls& calls, std::vector<Heard>& heard) : calls_(calls), heard_(heard) {}

  void opened(const std::shared_ptr<const Series>& series) override {
    calls_.push_back((series->continuation ? "continue " : "open ") + series->name);
    places_[series.get()] = heard_.size();
    heard_.push_back({series});
  }

  void reduced(const SeriesResults& results) override {
    Heard& heard = heard_[places_.at(results.series.get())];
    std::string call = results.series->name + ":";
    for (const ReducedFrame& result : results.frames) {
      call += " " + std::to_string(result.frame.id) + " " + state_names.at(static_cast<int>(result.state));
      heard.out_of_turn |= std::exchange(heard.rows[result.frame.id], result.state) == done || heard.end;
    }
    calls_.push_back(call);
  }

  void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) override {
    calls_.push_back("close " + series->name + " " + std::string(name_of(end.reason)));
    Heard& heard = heard_[places_.at(series.get())];
    heard.out_of_turn |= std::exchange(heard.end, end).has_value();
  }

 private:
  Calls& calls_;
  std::vector<Heard>& heard_;
  std::map<const Series*, std::size_t> places_;
};

/// A ledger with a sink that records its calls, and a clock that moves only when it is told to.
struct LedgerRig {
  std::shared_ptr<Config> config = std::make_shared<Config>();
  Calls recorded;
  std::vector<Heard> heard;  ///< May be read after `calls`.
  SinkDispatcher sinks;
  std::function<void()> on_hurry = [] {};
  Ledger ledger{*config, sinks, [this](const std::string&) { return terms(); }, [this] { on_hurry(); }};
  double now = 0;

  LedgerRig() {
    config->series.grace_s = grace;
    config->series.silence_s = silence;
    sinks.add("recorder", std::make_unique<Recorder>(recorded, heard));
  }

  Ledger::Terms terms() const { return {config, nullptr}; }

  void start(const StartMessage& message, std::size_t input = 0) { ledger.start(message, terms(), input); }

  void settle(std::uint64_t series, const std::vector<std::uint64_t>& ids, FrameState state = done) {
    SeriesResults results;
    for (const std::uint64_t id : ids) {
      ReducedFrame& result = results.frames.emplace_back();
      result.frame.id = id;
      result.state = state;
    }
    ledger.settle(series, std::move(results));
  }

  /// Gives the number of the series that has admitted the frame.
  std::uint64_t admit(const std::string& name, std::uint64_t id) {
    return ledger.admit(name, id, 0).value().series;
  }

  void pass(const std::string& name, std::uint64_t id, FrameState state = done) {
    settle(admit(name, id), {id}, state);
  }

  void stay_quiet(double seconds) {
    ledger.tick(now);
    ledger.tick(now += seconds);
  }

  Status status() const {
    Status status;
    ledger.describe(status);
    return status;
  }

  /// Gives the calls that the sink has had since the last time.
  Calls calls() {
    const auto reached = std::make_shared<std::promise<void>>();
    const std::future<void> caught_up = reached->get_future();
    sinks.post([reached](ResultSink&) { reached->set_value(); });
    caught_up.wait();
    return std::exchange(recorded, {});
  }
};

}  // namespace

TEST_CASE_METHOD(LedgerRig, "the sinks hear of a series, of each change to its rows, and of its end") {
  start({.series = "a", .frames = 3});
  pass("a", 1, corrupt);
  pass("a", 1, shed);
  const std::uint64_t series = admit("a", 0);
  admit("a", 0);
  admit("a", 1);
  settle(series, {0, 0, 1});
  CHECK_FALSE(ledger.admit("a", 1, 0));
  CHECK_FALSE(ledger.admit("a", 3, 0));
  ledger.end({"a", 3});
  CHECK_FALSE(ledger.series("a").value().reason);
  pass("a", 2);
  CHECK(calls() == Calls{"open a", "a: 1 corrupt", "a: 0 done 1 done", "a: 2 done", "close a complete"});
  CHECK(ledger.series("a").value().reason == CloseReason::complete);
  CHECK(status().frames.received == 8);
  CHECK(status().frames.duplicate == 4);
  CHECK(status().frames.refused == 1);
  CHECK_FALSE(ledger.series("b"));
}

TEST_CASE_METHOD(LedgerRig, "ticks close a series after its grace or its silence") {
  start({.series = "silent"});
  ledger.end({"ended", 2});
  stay_quiet(grace - 0.25);
  CHECK(calls() == Calls{"open silent", "open ended"});
  stay_quiet(0.25);
  CHECK(calls() == Calls{"close ended end"});
  stay_quiet(silence - grace - 0.25);
  CHECK(calls().empty());
  stay_quiet(0.25);
  CHECK(calls() == Calls{"close silent silence"});
  CHECK(status().frames.missing == 2);
  CHECK(status().series_closed == 2);
  CHECK(ledger.finished(9).size() == 2);
  CHECK(ledger.finished(1).at(0).name == "silent");
}

TEST_CASE_METHOD(LedgerRig, "a start after frames is their own only if it came on another input") {
  pass("a", 0);
  SECTION("another input") {
    start({.series = "a", .frames = 1, .meta = "7"}, 1);
    ledger.end({"a"});
    REQUIRE(calls() == Calls{"open a", "a: 0 done", "close a complete"});
    CHECK(heard[0].end.value().late_announcement.value().meta == "7");
  }
  SECTION("the same input") {
    start({.series = "a"}, 0);
    CHECK(calls() == Calls{"open a", "a: 0 done", "close a aborted", "open a"});
  }
}

TEST_CASE_METHOD(LedgerRig, "a frame in flight stays with its series when the name is started again") {
  start({.series = "a"});
  const std::uint64_t first = admit("a", 5);
  start({.series = "a"});
  pass("a", 0);
  settle(first, {5});
  REQUIRE(calls() == Calls{"open a", "open a", "a: 0 done", "a: 5 done", "close a aborted"});
  CHECK(heard[0].end.value().length == 6);
  CHECK(ledger.series("a").value().length == 1);
}

TEST_CASE_METHOD(LedgerRig, "a detector's start aborts the series that have had no end") {
  const std::size_t inputs = GENERATE(1, 2);
  config->inputs.resize(inputs);
  start({.series = "a"});
  start({.series = "b", .detector = DetectorInfo{}});
  if (inputs == 1) {
    CHECK(calls() == Calls{"open a", "close a aborted", "open b"});
  } else {
    CHECK(calls() == Calls{"open a", "open b"});
    stay_quiet(grace);
    CHECK(calls() == Calls{"close a aborted"});
  }
}

TEST_CASE_METHOD(LedgerRig, "frames of a closed series go to a continuation, and are missing only once") {
  ledger.end({"a", 4});
  stay_quiet(grace);
  ledger.end({"a", 9});
  CHECK(calls() == Calls{"open a", "close a end"});
  pass("a", 3);
  stay_quiet(grace);
  CHECK(calls() == Calls{"continue a", "a: 3 done", "close a end"});
  CHECK(status().frames.late == 1);
  CHECK(status().frames.missing == 4);
  start({.series = "a"});
  start({.series = "b", .resumed = true});
  CHECK(calls() == Calls{"open a", "continue b"});
}

TEST_CASE_METHOD(LedgerRig, "a frame waits for those in flight if they may complete its series") {
  start({.series = "a"});
  const std::uint64_t first = admit("a", 0);
  ledger.end({"a", 1});
  std::future<void> settled;
  on_hurry = [&] {
    if (!settled.valid()) settled = std::async(std::launch::async, [&] { settle(first, {0}); });
  };
  CHECK(admit("a", 0) != first);
  CHECK(calls() == Calls{"open a", "a: 0 done", "close a complete", "continue a"});
}

TEST_CASE_METHOD(LedgerRig, "at the limit of open series a new one is refused, unless one is in its grace") {
  config->limits.open_series = 2;
  start({.series = "a"});
  start({.series = "b"});
  start({.series = "c"});
  ledger.end({"c", 1});
  CHECK_FALSE(ledger.admit("c", 0, 0));
  CHECK(calls() == Calls{"open a", "open b"});
  CHECK(status().frames.received == 1);
  CHECK(status().frames.refused == 1);
  ledger.end({"b", 1});
  pass("c", 0);
  CHECK(calls() == Calls{"close b end", "open c", "c: 0 done"});
}

TEST_CASE_METHOD(LedgerRig, "the next file's name goes to one series, and not to a continuation") {
  ledger.end({"old", 0});
  ledger.name_next_file("given.h5");
  pass("old", 0);
  CHECK(ledger.next_file().file == "given.h5");
  CHECK_FALSE(ledger.next_file().series);
  start({.series = "a", .file = "a.h5"});
  start({.series = "b", .file = "b.h5"});
  CHECK(ledger.next_file().series.value().name == "a");
  CHECK_FALSE(ledger.next_file().series.value().reason);
  ledger.end({"a", 0});
  CHECK(ledger.next_file().series.value().reason == CloseReason::complete);

  ledger.name_next_file("taken back.h5");
  ledger.name_next_file("");
  start({.series = "c", .file = "c.h5"});
  CHECK_FALSE(ledger.next_file().series);
  calls();
  std::vector<std::string> files(heard.size());
  std::ranges::transform(heard, files.begin(),
                         [](const Heard& one) { return one.series->announcement.file; });
  CHECK(files == std::vector<std::string>{"", "", "given.h5", "b.h5", "c.h5"});
}

TEST_CASE_METHOD(LedgerRig, "a late start does not rename a series that took the next file's name") {
  ledger.name_next_file("given.h5");
  pass("a", 0);
  start({.series = "a", .file = "late.h5"}, 1);
  ledger.end({"a", 1});
  calls();
  CHECK(heard.at(0).series->announcement.file == "given.h5");
  CHECK(heard.at(0).end.value().late_announcement.value().file.empty());
}

TEST_CASE_METHOD(LedgerRig, "a series counts as finished only once its file is closed") {
  config->write.emplace();
  ledger.end({"a", 0});
  calls();
  CHECK_FALSE(ledger.series("a").value().reason);
  CHECK(ledger.finished(1).empty());
  heard.at(0).series->file.set({.stage = FileStatus::Stage::closed, .error = "the disk is full"});
  CHECK(ledger.finished(1).size() == 1);
  CHECK(ledger.write_error() == "the disk is full");
}

TEST_CASE_METHOD(LedgerRig, "a shutdown closes each series as soon as nothing of it is in flight") {
  const std::uint64_t busy = admit("busy", 0);
  start({.series = "idle"});
  ledger.shut_down();
  settle(busy, {0}, shed);
  CHECK(calls() ==
        Calls{"open busy", "open idle", "close idle shutdown", "busy: 0 shed", "close busy shutdown"});
}

TEST_CASE_METHOD(LedgerRig, "whatever the messages, the ledger's totals are those of the rows it passed on") {
  const unsigned seed = GENERATE(range(0U, 100U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto below = [&](std::uint64_t limit) { return random() % limit; };
  const auto any_length = [&] { return below(3) == 0 ? std::nullopt : std::optional(below(12)); };
  config->limits.open_series = 3;
  config->limits.id_jump = 8;
  config->inputs.resize(1 + below(2));

  struct InFlight {
    std::uint64_t series, id;
  };
  std::map<std::string, std::vector<InFlight>> in_flight;
  const auto settle_all = [&](std::vector<InFlight>& frames) {
    std::ranges::shuffle(frames, random);
    for (const InFlight& frame : std::exchange(frames, {}))
      settle(frame.series, {frame.id}, std::array{done, done, corrupt, shed}[below(4)]);
  };
  std::uint64_t sent = 0;
  std::set<std::string> ended;
  for (int step = 0; step < 300; ++step) {
    const std::string name(1, static_cast<char>('a' + below(5)));
    const std::size_t input = below(config->inputs.size());
    if (const std::uint64_t kind = below(20); kind == 0) {
      StartMessage message{.series = name, .frames = any_length()};
      if (below(4) == 0) message.detector.emplace();
      start(message, input);
    } else if (kind == 1) {
      ledger.end({name, any_length()});
      ended.insert(name);
    } else if (kind == 2) {
      stay_quiet(below(4) == 0 ? silence : grace / 2);
    } else if (kind < 7) {
      settle_all(in_flight[name]);
    } else {
      // After an end, `admit` may wait for the frames in flight, and no other thread would settle them.
      if (ended.contains(name)) settle_all(in_flight[name]);
      const std::uint64_t id = below(14);
      ++sent;
      if (const auto admitted = ledger.admit(name, id, input))
        in_flight[name].push_back({admitted->series, id});
    }
  }
  ledger.shut_down();
  for (auto& [name, frames] : in_flight) settle_all(frames);
  calls();

  std::map<FrameState, std::uint64_t> all_rows;
  for (const Heard& one : heard) {
    REQUIRE(one.end);
    CHECK_FALSE(one.out_of_turn);
    std::map<FrameState, std::uint64_t> rows;
    for (std::uint64_t id = 0; id < one.end->length; ++id)
      ++rows[one.rows.contains(id) ? one.rows.at(id) : missing];
    const Totals& totals = one.end->totals;
    CHECK(std::array{totals.done, totals.missing, totals.corrupt, totals.shed} ==
          std::array{rows[done], rows[missing], rows[corrupt], rows[shed]});
    CHECK(totals.received == one.rows.size() + totals.duplicate + totals.refused);
    for (const auto& [state, count] : rows) all_rows[state] += count;
  }
  const Status last = status();
  const Totals& totals = last.frames;
  CHECK(last.open_series.empty());
  CHECK(last.series_closed == heard.size());
  CHECK(totals.received == sent);
  CHECK(sent == totals.done + totals.corrupt + totals.duplicate + totals.refused + totals.shed);
  CHECK(std::array{totals.done, totals.corrupt, totals.shed} ==
        std::array{all_rows[done], all_rows[corrupt], all_rows[shed]});
}

}  // namespace scatterd
