#include "daemon/stages/stream_front.hpp"

#include <catch2/catch.hpp>

namespace scatterd {
namespace {

TEST_CASE("stray positions do not move a stream's front, and only a few of them are taken") {
  StreamFront front(10);
  for (std::uint64_t position = 0; position < 100; ++position) {
    REQUIRE(front.note(position));
    CHECK(front.note(1000 * (position + 1)) == (position < StreamFront::most_ahead));
    REQUIRE(front.end() == position + 1);
  }
}

TEST_CASE("a stream that jumps is followed, and loses no position") {
  const std::uint64_t stride = GENERATE(1, 11, 12, 500);
  StreamFront front(10);
  front.note(0);
  for (std::uint64_t step = 0; step < 50; ++step) {
    REQUIRE(front.note(5000 + step * stride));
    if (step >= StreamFront::most_ahead)
      CHECK(front.end() > 5000 + (step - StreamFront::most_ahead) * stride);
  }
}

}  // namespace
}  // namespace scatterd
