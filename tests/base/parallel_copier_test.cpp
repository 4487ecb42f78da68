#include "daemon/base/parallel_copier.hpp"

#include <catch2/catch.hpp>
#include <future>
#include <random>

namespace scatterd::test {

TEST_CASE("a copier copies whole frames for several threads at once") {
  ParallelCopier copier(3);
  const auto copies_right = [&](unsigned seed) {
    std::mt19937 random(seed);
    std::vector<std::uint8_t> from(3'000'001);
    for (std::uint8_t& byte : from) byte = static_cast<std::uint8_t>(1 + random() % 255);
    for (int round = 0; round < 20; ++round) {
      const Bytes part = Bytes(from).subspan(random() % from.size());
      std::vector<std::uint8_t> to(part.size() + 1);
      copier.copy(part, to.data());
      if (!std::equal(part.begin(), part.end(), to.begin()) || to.back() != 0) return false;
    }
    return true;
  };
  auto other = std::async(std::launch::async, copies_right, 1);
  CHECK(copies_right(2));
  CHECK(other.get());
}

}  // namespace scatterd::test
