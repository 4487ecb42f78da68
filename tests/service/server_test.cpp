#include "daemon/service/http/server.hpp"

#include <httplib.h>

#include <catch2/catch.hpp>
#include <future>

#include "daemon/base/log.hpp"
#include "daemon/service/http/series_routes.hpp"
#include "daemon/service/profile_table.hpp"
#include "tests/support/port.hpp"

namespace scatterd {
namespace {

using Catch::Contains;

constexpr std::string_view odd_name = "day 1/a?b%\"";

struct FakeStatus : SeriesSource {
  std::atomic<bool> ready = true, closed = false;

  Status status() const override {
    return {.name = "wa\"x\\s\n",
            .device = {"a card", "a platform", "gpu"},
            .frames = {.received = 5, .done = 4},
            .queues = {{"writer", 3}},
            .profile = {{"decode", 4, 1, 2, 3, 2.5, 0.5}, {"write", 2, 1, 1, 1, 1, 0}}};
  }

  std::string trouble() const override { return ready ? "" : "starting"; }

  std::optional<SeriesStatus> series(const std::string& name, double /*wait_s*/) const override {
    if (name != odd_name) return std::nullopt;
    return SeriesStatus{name, closed ? std::optional(CloseReason::complete) : std::nullopt, 7};
  }

  std::shared_ptr<const Config> config() const override { return nullptr; }
  void name_next_file(std::string /*file*/) override {}
  NextFile next_file() const override { return {}; }
  std::vector<SeriesStatus> finished(std::size_t /*count*/) const override { return {}; }
};

struct TestServer {
  FakeStatus source;
  StatsConfig config{"127.0.0.1", test::free_port()};
  JobThread listing_thread;
  std::optional<StatsServer> server{std::in_place, config, source,
                                    series_routes({{"", &source, false}}, listing_thread)};

  /// Returns the status code, a space and the body.
  std::string get(const std::string& route) const {
    httplib::Client client(config.host, config.port);
    client.set_url_encode(false);
    client.set_read_timeout(60);
    const auto reply = client.Get(route);
    return reply ? fmt::format("{} {}", reply->status, reply->body) : "no reply";
  }
};

const std::string odd_route = "/series/day%201%2Fa%3Fb%25%22";

TEST_CASE("the stats routes show the status") {
  TestServer rig;
  log_warning("something {} happened", "odd");
  CHECK_THAT(rig.get("/stats"), Contains(R"("done": 4)") && Contains(R"("std": 0.5)") &&
                                    Contains(R"("type": "gpu")") && Contains("something odd happened"));
  CHECK(rig.get("/profile") == "200 " + profile_table(rig.source.status().profile));
  CHECK_THAT(rig.get("/metrics"), Contains("\nscatterd_frames_total{state=\"done\"} 4\n") &&
                                      Contains("\nscatterd_frames_total{state=\"shed\"} 0\n") &&
                                      Contains(R"(name="wa\"x\\s\n")") &&
                                      Contains("\nscatterd_stage_seconds_sum{stage=\"decode\"} 0.01\n"));
  CHECK(rig.get("/healthz") == "200 ok\n");
  rig.source.ready = false;
  CHECK(rig.get("/healthz") == "503 starting\n");
  CHECK(rig.get("/other").starts_with("404"));
}

TEST_CASE("the profile table sums its stages") {
  CHECK(profile_table(FakeStatus().status().profile) ==
        "Stage (times in ms)      count       min    median       max      mean       std         total\n"
        "decode                       4     1.000     2.000     3.000     2.500     0.500        10.000\n"
        "write                        2     1.000     1.000     1.000     1.000     0.000         2.000\n"
        "----------------------------------------------------------------------------------------------\n"
        "Total                                                                                   12.000\n");
}

TEST_CASE("a series is found by any name") {
  const TestServer rig;
  CHECK_THAT(rig.get(odd_route + "?wait=0.01"), Contains(R"("state": "open")") && Contains(R"("length": 7)"));
  CHECK(rig.get("/series/other?wait=0.01").starts_with("404"));
  CHECK(rig.get("/series/" + std::string(8000, 'x')).starts_with("404"));
  for (const char* wait : {"soon", "-1", "nan", "1e99", "1s"}) {
    CHECK(rig.get(odd_route + "?wait=" + wait).starts_with("400"));
  }
}

TEST_CASE("those who wait for a series hold up neither other routes nor the shutdown") {
  TestServer rig;
  std::vector<std::future<std::string>> waiters(33);
  for (auto& waiter : waiters) {
    waiter = std::async(std::launch::async, [&] { return rig.get(odd_route + "?wait=3600"); });
  }
  // One is turned away, and only once all the others wait.
  auto extra = waiters.end();
  while (extra == waiters.end()) {
    extra = std::ranges::find_if(waiters, [](const auto& waiter) {
      return waiter.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready;
    });
  }
  CHECK(extra->get().starts_with("429"));
  waiters.erase(extra);
  CHECK(rig.get("/healthz") == "200 ok\n");
  const bool closes = GENERATE(true, false);
  rig.source.closed = closes;
  if (!closes) rig.server.reset();
  for (auto& waiter : waiters) CHECK_THAT(waiter.get(), Contains(closes ? "\"complete\"" : "\"open\""));
}

TEST_CASE("a port in use is refused") {
  const TestServer rig;
  CHECK_THROWS_WITH(StatsServer(rig.config, rig.source), Contains("Address already in use"));
}

}  // namespace
}  // namespace scatterd
