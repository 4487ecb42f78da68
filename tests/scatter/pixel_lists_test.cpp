#include "tools/scatter/correlate/pixel_lists.hpp"

#include <catch2/catch.hpp>

#include "tests/reference/reduction.hpp"
#include "tests/support/rig.hpp"

namespace scatterd::test {

TEST_CASE("pixel-major lists are exact at any fill, slab and window", "[kernels]") {
  const FrameFormat format{{45, 77}, Dtype::uint16};
  for (const auto& device : devices()) {
    std::mt19937 random(10);
    Rig rig(*device);
    const Buffer usable(*device, usable_bits(std::vector<std::uint8_t>(format.shape.pixels())));
    for (const double fill : {0.0, 1e-5, 1e-3, 0.1, 1.0}) {
      std::vector<Stream> frames(70);
      std::vector<std::vector<double>> values;
      for (Stream& frame : frames) {
        frame = random_counts(random, format, fill, fill / 10);
        frame[2468] = fill > 0 ? 9 : 0;  // a hot pixel
        values.push_back(values_of(frame, format.dtype));
      }
      std::vector<std::uint64_t> offsets{0};
      std::vector<std::uint32_t> times, counts;
      for (std::size_t pixel = 0; pixel < format.shape.pixels(); ++pixel) {
        for (std::uint32_t time = 0; time < frames.size(); ++time) {
          if (values[time][pixel] == 0 || !reference::is_valid(values[time][pixel], format.dtype, {}))
            continue;
          times.push_back(time);
          counts.push_back(static_cast<std::uint32_t>(values[time][pixel]));
        }
        offsets.push_back(times.size());
      }

      for (const auto& [slab, window] :
           {std::pair{1U, 1U << 16}, {7U, fill < 0.1 ? 16U : 9000U}, {70U, 30000U}}) {
        CAPTURE(fill, slab, window);
        PixelLists lists(*device, rig.profile, format.shape, window);
        std::size_t bytes = 0, calls = 0;
        for (auto first = frames.begin(); first != frames.end(); first += slab) {
          lists.add(rig.queue, rig.load(format, {first, first + slab}), {}, 1, usable, [&] { ++calls; });
          if (first == frames.begin()) bytes = lists.device_bytes();
        }
        std::vector<std::uint32_t> got_times(lists.events()), got_counts(lists.events());
        REQUIRE(std::ranges::equal(lists.finish(got_times.data(), got_counts.data()), offsets));
        REQUIRE((got_times == times && got_counts == counts));
        CHECK(lists.device_bytes() == bytes);
        CHECK(calls == frames.size() / slab);
      }
    }
  }
}

}  // namespace scatterd::test
