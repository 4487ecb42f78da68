#include "daemon/series/account.hpp"

#include <catch2/catch.hpp>
#include <map>
#include <random>

#include "scatterd/config.hpp"

namespace scatterd {
namespace {

using enum FrameState;

constexpr double grace = 2, silence = 60;
constexpr std::uint64_t id_jump = 100;

std::shared_ptr<Series> make_series(std::optional<std::uint64_t> announced = {}, bool continuation = false) {
  const auto config = std::make_shared<Config>();
  config->series.grace_s = grace;
  config->series.silence_s = silence;
  config->limits.id_jump = id_jump;
  auto series = std::make_shared<Series>();
  series->name = "scan";
  series->announcement.frames = announced;
  series->continuation = continuation;
  series->config = config;
  return series;
}

Account started(std::optional<std::uint64_t> announced = {}) {
  return {make_series(announced), true};
}

ReducedFrame reduced(std::uint64_t id, FrameState state) {
  ReducedFrame result;
  result.frame.id = id;
  result.frame.format.shape = {2, 3};
  result.frame.error = state == done ? "" : "it is damaged";
  result.state = state;
  return result;
}

bool settle(Account& account, std::uint64_t id, FrameState state = done) {
  ReducedFrame result = reduced(id, state);
  return account.settle(result);
}

/// Admits and settles a frame, and says whether that changed its row.
bool pass(Account& account, std::uint64_t id, FrameState state = done) {
  return account.admit(id, 0) && settle(account, id, state);
}

/// Lists the counts that are not zero, so that one comparison checks them all.
std::string counts(const Totals& totals) {
  std::string text;
  totals.each([&](std::string_view name, std::uint64_t count) {
    if (count > 0) text += (text.empty() ? "" : ", ") + std::to_string(count) + " " + std::string(name);
  });
  return text;
}

/// Describes how the series ends if the clock now says `time`.
std::string outcome_at(Account& account, double time) {
  account.tick(time);
  const std::optional<SeriesEnd> end = account.outcome();
  if (!end) return "open";
  return std::string(name_of(end->reason)) + " at " + std::to_string(end->length) + ": " +
         counts(end->totals);
}

/// The rules of an account, stated over the whole list of what happened to each id.
struct Model {
  std::optional<std::uint64_t> announced;
  std::map<std::uint64_t, std::vector<FrameState>> outcomes;  ///< Has an entry for each admitted id.
  std::uint64_t received = 0, refused = 0;

  std::uint64_t length() const { return outcomes.empty() ? 0 : outcomes.rbegin()->first + 1; }

  FrameState row(std::uint64_t id) const {
    const auto found = outcomes.find(id);
    if (found == outcomes.end() || found->second.empty()) return missing;
    return std::ranges::count(found->second, done) > 0 ? done : found->second.front();
  }

  bool admit(std::uint64_t id) {
    ++received;
    if ((announced && id >= *announced) || id >= length() + id_jump) {
      ++refused;
      return false;
    }
    outcomes.try_emplace(id);
    return row(id) != done;
  }

  bool settle(std::uint64_t id, FrameState state) {
    const FrameState before = row(id);
    outcomes[id].push_back(state);
    return row(id) != before;
  }

  Totals totals(std::uint64_t rows) const {
    std::map<FrameState, std::uint64_t> in;
    for (std::uint64_t id = 0; id < rows; ++id) ++in[row(id)];
    return {.received = received,
            .done = in[done],
            .corrupt = in[corrupt],
            .duplicate = received - refused - (rows - in[missing]),
            .refused = refused,
            .shed = in[shed],
            .missing = in[missing],
            .not_taken = std::max(announced.value_or(0), rows) - rows};
  }
};

}  // namespace

TEST_CASE("an account is complete once its end and all its frames are in") {
  Account account = started(2);
  REQUIRE(pass(account, 1));
  account.end(2);
  CHECK_FALSE(account.may_be_whole());
  REQUIRE(account.admit(0, 0));
  CHECK(account.may_be_whole());
  CHECK(outcome_at(account, 0) == "open");
  CHECK(settle(account, 0));
  CHECK(outcome_at(account, 0) == "complete at 2: 2 received, 2 done");
}

TEST_CASE("a second frame with the id of a done one is a duplicate") {
  Account account = started();
  REQUIRE(account.admit(0, 0));
  SECTION("after the first is settled") {
    CHECK(settle(account, 0));
    CHECK_FALSE(account.admit(0, 0));
  }
  SECTION("while the first is in flight") {
    REQUIRE(account.admit(0, 0));
    CHECK(settle(account, 0));
    CHECK_FALSE(settle(account, 0, GENERATE(done, corrupt, shed)));
  }
  CHECK(counts(account.totals()) == "2 received, 1 done, 1 duplicate");
}

TEST_CASE("a good frame replaces a corrupt or shed one, and a bad frame replaces nothing") {
  Account account = started();
  const FrameState first = GENERATE(corrupt, shed);
  CHECK(pass(account, 4, first));
  CHECK_FALSE(pass(account, 4, first == corrupt ? shed : corrupt));
  CHECK((first == corrupt ? account.totals().corrupt : account.totals().shed) == 1);
  CHECK(pass(account, 4));
  CHECK(counts(account.totals()) == "3 received, 1 done, 2 duplicate");
  CHECK(account.status().first_error == "frame 4: it is damaged");
}

TEST_CASE("a frame of another shape or type than the first done one is corrupt") {
  Account account = started();
  REQUIRE(pass(account, 0));
  ReducedFrame other = reduced(1, done);
  SECTION("shape") {
    other.frame.format.shape = {3, 2};
  }
  SECTION("type") {
    other.frame.format.dtype = Dtype::uint8;
  }
  REQUIRE(account.admit(1, 0));
  CHECK(account.settle(other));
  CHECK(other.state == corrupt);
  CHECK_THAT(other.frame.error, Catch::Contains("the series' frames are 2 x 3 of int32"));
  CHECK(counts(account.totals()) == "2 received, 1 done, 1 corrupt");
}

TEST_CASE("an id past the declared length is refused") {
  const bool by_its_end = GENERATE(false, true);
  Account account = started(by_its_end ? 9 : 3);
  if (by_its_end) account.end(3);
  CHECK_FALSE(account.admit(3, 0));
  CHECK(pass(account, 2));
  CHECK(counts(account.totals()) == "2 received, 1 done, 1 refused");
  CHECK(account.status().length == 3);
  CHECK_THAT(account.status().first_error, Catch::StartsWith("frame 3: its id is past the declared length"));
}

TEST_CASE("an id may jump only so far past the highest") {
  Account account = started();
  CHECK_FALSE(pass(account, id_jump));
  CHECK(pass(account, id_jump - 1));
  CHECK_FALSE(pass(account, 2 * id_jump));
  CHECK_FALSE(pass(account, UINT64_MAX));
  CHECK(pass(account, 2 * id_jump - 1));
  CHECK(counts(account.totals()) == "5 received, 2 done, 3 refused");
  CHECK(account.status().length == 2 * id_jump);
  CHECK_THAT(account.status().first_error, Catch::Contains("limits.id_jump"));
}

TEST_CASE("the length that an end states can neither jump too far nor drop a frame") {
  const auto [stated, length] =
      GENERATE(table<std::uint64_t, std::uint64_t>({{2, 5}, {5 + id_jump, 5 + id_jump}, {6 + id_jump, 5}}));
  Account account = started();
  REQUIRE(pass(account, 4));
  account.end(stated);
  CHECK(account.status().length == length);
}

TEST_CASE("missing frames are waited for during the grace, which each frame renews") {
  Account account = started(5);
  account.end(3);
  CHECK(outcome_at(account, 10) == "open");
  CHECK(outcome_at(account, 10 + grace - 0.25) == "open");
  REQUIRE(pass(account, 1));
  CHECK(outcome_at(account, 20) == "open");
  CHECK(outcome_at(account, 20 + grace - 0.25) == "open");
  CHECK(outcome_at(account, 20 + grace) == "end at 3: 1 received, 1 done, 2 missing, 2 not_taken");
}

TEST_CASE("an end with no length waits out the grace unless all announced frames are in") {
  const auto announced = GENERATE(std::optional<std::uint64_t>(), std::optional<std::uint64_t>(1));
  Account account = started(announced);
  REQUIRE(pass(account, 0));
  account.end(std::nullopt);
  CHECK((outcome_at(account, 0) == "open") == !announced);
  CHECK(outcome_at(account, grace) == "complete at 1: 1 received, 1 done");
}

TEST_CASE("a series with no end closes after the silence, but never with a frame in flight") {
  Account account = started();
  REQUIRE(account.admit(1, 0));
  CHECK(outcome_at(account, 0) == "open");
  CHECK(outcome_at(account, 1000) == "open");
  REQUIRE(settle(account, 1));
  CHECK(outcome_at(account, 1000) == "open");
  CHECK(outcome_at(account, 1000 + silence - 1) == "open");
  CHECK(outcome_at(account, 1000 + silence) == "silence at 2: 1 received, 1 done, 1 missing");
}

TEST_CASE("a series that is given up keeps the first reason for its end") {
  Account account = started();
  CHECK(outcome_at(account, 0) == "open");
  account.give_up(CloseReason::aborted, false);
  CHECK(outcome_at(account, 10) == "open");
  SECTION("after the grace") {
    CHECK(outcome_at(account, 10 + grace) == "aborted at 0: ");
  }
  SECTION("at once") {
    account.give_up(CloseReason::shutdown, true);
    CHECK(outcome_at(account, 10) == "aborted at 0: ");
  }
}

TEST_CASE("a late start is adopted once, from another input, and within the grace") {
  Account account(make_series(), false);
  REQUIRE(pass(account, 0));
  account.tick(10);
  const Announcement announcement{.frames = 1};
  CHECK_FALSE(account.adopt(announcement, 0));
  SECTION("in time") {
    account.tick(10 + grace);
    CHECK(account.adopt(announcement, 1));
    CHECK_FALSE(account.adopt(announcement, 1));
    CHECK_FALSE(account.admit(1, 0));
    account.end(std::nullopt);
    CHECK(account.outcome().value().late_announcement.value().frames == announcement.frames);
  }
  SECTION("too late") {
    account.tick(10 + grace + 0.25);
    CHECK_FALSE(account.adopt(announcement, 1));
  }
}

TEST_CASE("a continuation counts its frames as late, and reaches as far as the series before it") {
  ClosedSeries before{make_series(), {.length = 500, .totals = {.done = 499}}};
  Account account(make_series({}, true), false);
  SECTION("a stray frame gets the grace") {
    account.continue_from(before, 450);
    CHECK(pass(account, 450));
    CHECK_FALSE(account.owns_missing_rows());
    CHECK_FALSE(account.adopt({}, 1));
    CHECK(outcome_at(account, 0) == "open");
    CHECK(outcome_at(account, grace) == "end at 451: 1 received, 1 done, 1 late, 450 missing");
  }
  SECTION("a frame that a whole series has already may begin a new run, and gets the silence") {
    before.end.totals.done = 500;
    account.continue_from(before, 0);
    CHECK(pass(account, 0));
    CHECK(outcome_at(account, 0) == "open");
    CHECK(outcome_at(account, silence - 1) == "open");
    account.end(2);
    CHECK(account.owns_missing_rows());
  }
}

TEST_CASE("an account agrees with a plain model on random frames, and its totals add up") {
  const unsigned seed = GENERATE(range(0U, 200U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const auto below = [&](std::uint64_t limit) { return random() % limit; };
  const std::uint64_t ids = 1 + below(300);
  Model model;
  if (below(2) == 0) model.announced = below(2 * ids);
  Account account = started(model.announced);

  std::vector<std::uint64_t> in_flight;
  const auto settle_any = [&] {
    std::swap(in_flight[below(in_flight.size())], in_flight.back());
    const FrameState state = std::array{done, done, done, corrupt, shed}[below(5)];
    REQUIRE(settle(account, in_flight.back(), state) == model.settle(in_flight.back(), state));
    in_flight.pop_back();
  };
  for (std::uint64_t frames = below(8 * ids); frames > 0; --frames) {
    const std::uint64_t id = below(50) == 0 ? model.length() + id_jump - 2 + below(4) : below(ids);
    const bool admitted = model.admit(id);
    REQUIRE(account.admit(id, 0) == admitted);
    if (admitted) in_flight.push_back(id);
    while (!in_flight.empty() && below(2) == 0) settle_any();
  }
  const std::uint64_t stated = below(model.length() + id_jump);
  account.end(stated);
  account.give_up(CloseReason::shutdown, true);
  while (!in_flight.empty()) {
    REQUIRE_FALSE(account.outcome());
    settle_any();
  }

  const SeriesEnd end = account.outcome().value();
  const Totals& totals = end.totals;
  CHECK(end.length == std::max(stated, model.length()));
  CHECK(counts(totals) == counts(model.totals(end.length)));
  CHECK(totals.received == totals.done + totals.corrupt + totals.duplicate + totals.refused + totals.shed);
  CHECK(end.length == totals.done + totals.missing + totals.corrupt + totals.shed);
  CHECK(end.reason == (totals.missing == 0 ? CloseReason::complete : CloseReason::end));
}

}  // namespace scatterd
