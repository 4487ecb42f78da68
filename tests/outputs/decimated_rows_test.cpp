#include "daemon/outputs/live/decimated_rows.hpp"

#include <catch2/catch.hpp>
#include <cmath>
#include <random>
#include <set>

namespace scatterd {
namespace {

TEST_CASE("each row of a thinned series is one of its own frames, if it had any") {
  std::mt19937 random(GENERATE(range(0U, 20U)));
  const std::size_t most_rows = 1 + random() % 40;
  DecimatedRows thinned(2, most_rows);
  std::set<std::uint64_t> ids;
  for (std::size_t count = 0; count < 60; ++count) {
    const std::uint64_t id = *ids.insert(random() % (2 + count * count)).first;
    std::ranges::fill(thinned.claim(id), static_cast<double>(id));
  }
  REQUIRE(thinned.rows() <= most_rows);
  REQUIRE(thinned.rows() == *ids.rbegin() / thinned.step() + 1);
  for (std::size_t row = 0; row < thinned.rows(); ++row) {
    const double kept = thinned.numbers()[2 * row + 1];
    REQUIRE(std::isnan(kept) ==
            (ids.lower_bound(row * thinned.step()) == ids.lower_bound((row + 1) * thinned.step())));
    if (!std::isnan(kept)) CHECK(static_cast<std::uint64_t>(kept) / thinned.step() == row);
  }
}

}  // namespace
}  // namespace scatterd
