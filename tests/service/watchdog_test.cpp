#include "daemon/service/watchdog.hpp"

#include <catch2/catch.hpp>

namespace scatterd::test {

TEST_CASE("the watchdog reports only a hung pipeline") {
  Watchdog watchdog{Config()};
  Status status;
  const auto healthy_after_an_hour = [&] {
    status.uptime_s += 3600;
    return watchdog.is_healthy(status);
  };
  CHECK(healthy_after_an_hour());  // idle
  status.queues = {{"slots_in_use", 5}, {"writer", 1}};
  CHECK(healthy_after_an_hour());  // the disk stalls
  status.queues["writer"] = 0;
  ++status.frames.done;
  CHECK(healthy_after_an_hour());  // slow
  status.uptime_s += 100;
  CHECK(watchdog.is_healthy(status));
  ++status.frames.shed;
  CHECK_FALSE(healthy_after_an_hour());
}

}  // namespace scatterd::test
