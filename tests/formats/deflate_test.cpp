#include "daemon/formats/hdf5/deflate.hpp"

#include <zlib.h>

#include <catch2/catch.hpp>
#include <random>

namespace scatterd {
namespace {

/// Undoes both filters, with zlib as HDF5 does.
std::vector<std::uint8_t> restored(const std::vector<std::uint8_t>& packed, std::size_t count,
                                   std::size_t width) {
  std::vector<std::uint8_t> planes(count * width + 1);
  uLongf size = planes.size();
  uLong taken = packed.size();
  REQUIRE(uncompress2(planes.data(), &size, packed.data(), &taken) == Z_OK);
  REQUIRE(size == count * width);
  REQUIRE(taken == packed.size());
  std::vector<std::uint8_t> items(size);
  for (std::size_t i = 0; i < size; ++i) items[i] = planes[i % width * count + i / width];
  return items;
}

TEST_CASE("zlib restores a compressed chunk of any size and width, whatever its planes hold") {
  const std::size_t width = GENERATE(1, 2, 3, 4, 8);
  const std::size_t count = GENERATE(1, 2, 7, 33, 259, 4099, 65535, 65536, 140'001);
  std::mt19937 random(count + width);
  for (std::size_t trial = 0; trial < 12; ++trial) {
    INFO(count << " items of " << width << " bytes, trial " << trial);
    std::vector<std::uint8_t> chunk(count * width);
    for (std::size_t byte = 0; byte < width; ++byte) {
      const std::size_t kind = trial < 6 ? trial : random() % 6;
      for (std::size_t i = 0; i < count; ++i) {
        const std::array<std::size_t, 6> values{0, 255, 1, random(), i / 3, i + 1 == count ? 9U : 0U};
        chunk[i * width + byte] = static_cast<std::uint8_t>(values.at(kind));
      }
    }
    const bool same = restored(deflated(chunk, width), count, width) == chunk;
    REQUIRE(same);
  }
}

TEST_CASE("a list of lit pixels is no larger than zlib's fastest level makes it") {
  constexpr std::size_t count = 65536;
  std::mt19937 random(1);
  std::geometric_distribution<std::uint32_t> gap(0.01);
  std::vector<std::uint32_t> pixels(count);
  std::uint32_t pixel = 0;
  for (std::uint32_t& each : pixels) each = pixel += 1 + gap(random);
  const Bytes chunk = bytes_of(std::span<const std::uint32_t>(pixels));
  std::vector<std::uint8_t> planes(chunk.size()), packed(2 * chunk.size());
  for (std::size_t i = 0; i < chunk.size(); ++i) planes[i % 4 * count + i / 4] = chunk[i];
  uLongf size = packed.size();
  REQUIRE(compress2(packed.data(), &size, planes.data(), planes.size(), 1) == Z_OK);
  CHECK(deflated(chunk, 4).size() <= size);
}

}  // namespace
}  // namespace scatterd
