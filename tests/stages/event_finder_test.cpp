#include "daemon/stages/events/event_finder.hpp"

#include <bit>
#include <catch2/catch.hpp>

#include "tests/reference/reduction.hpp"
#include "tests/support/rig.hpp"

namespace scatterd::test {
namespace {

struct Trial {
  FrameFormat format;
  Validity validity;
  EventsConfig events;
  std::uint32_t window;
};

/// Frames of every fill, downloaded two at a time.
void require_reference(const Device& device, const Trial& trial, std::mt19937& random) {
  const FrameFormat& format = trial.format;
  std::vector<std::uint8_t> mask(format.shape.pixels());
  for (std::uint8_t& masked : mask) masked = random() % 10 == 0 ? 1 : 0;
  std::vector<Stream> frames;
  for (const double lit : {0.0, 0.3, 1e-4, 1.0, 0.02})
    frames.push_back(random_counts(random, format, lit, 0.01));

  Rig rig(device);
  EventFinder finder(rig.queue, trial.window);
  const DenseFrames& dense = rig.load(format, frames);
  const Buffer usable(device, usable_bits(mask));
  const std::span<const std::uint32_t> offsets = finder.find(dense, trial.validity, trial.events, usable);
  rig.queue.wait();
  std::vector<std::uint32_t> pixels(offsets.back()), counts(offsets.back());
  for (std::size_t first = 0; first < frames.size(); first += 2) {
    const auto download = [&](auto lists, std::size_t to, std::size_t items) {
      rig.queue.download("pixels", *lists.begin()[0].on_device, 0, 4 * items, &pixels[offsets[first] + to]);
      rig.queue.download("counts", *lists.begin()[1].on_device, 0, 4 * items, &counts[offsets[first] + to]);
    };
    finder.export_events(dense, first, std::min(first + 2, frames.size()), download);
    rig.queue.wait();
  }

  std::vector<std::uint32_t> want_offsets{0}, want_pixels, want_counts;
  for (const Stream& frame : frames) {
    const std::vector<double> values = values_of(frame, format.dtype);
    auto lit = reference::event_pixels(values, format.dtype, trial.validity, mask, trial.events.threshold);
    if (static_cast<double>(lit.size()) >
        trial.events.max_fill.value_or(1) * static_cast<double>(mask.size()))
      lit.clear();
    for (const std::uint32_t pixel : lit) {
      want_pixels.push_back(pixel);
      want_counts.push_back(format.dtype == Dtype::float32
                                ? std::bit_cast<std::uint32_t>(static_cast<float>(values[pixel]))
                                : static_cast<std::uint32_t>(values[pixel]));
    }
    want_offsets.push_back(to_u32(want_pixels.size()));
  }
  REQUIRE(std::vector(offsets.begin(), offsets.end()) == want_offsets);
  REQUIRE((pixels == want_pixels));
  REQUIRE((counts == want_counts));
}

}  // namespace

TEST_CASE("events are exact at any fill, through windows of any size", "[kernels]") {
  for (const auto& device : devices()) {
    std::mt19937 random(9);
    std::size_t turn = 0;
    for (const Shape shape : {Shape{1, 1}, Shape{7, 9}, Shape{128, 256}, Shape{211, 317}}) {
      for (const Dtype dtype : all_dtypes) {
        ++turn;
        Trial trial{{shape, dtype},
                    {},
                    {.threshold = std::array{1.0, 0.25, 49.5}.at(turn % 3)},
                    turn % 2 == 0 ? 9001U : 1U << 20};
        if (turn % 4 == 1) trial.validity = {.saturation = 95, .dummy = 60, .delta_dummy = 1.5};
        if (turn % 4 == 2) trial.validity.markers = false;
        if (turn % 5 == 0) trial.events.max_fill = 0.1;
        CAPTURE(device->tuning().event_lanes, turn, name_of(dtype));
        require_reference(*device, trial, random);
      }
    }
  }
}

TEST_CASE("a threshold that the type cannot reach gives no events", "[kernels]") {
  std::mt19937 random(10);
  for (const Dtype dtype : all_dtypes)
    require_reference(*devices().front(), {{{9, 11}, dtype}, {}, {1e12}, 100}, random);
}

}  // namespace scatterd::test
