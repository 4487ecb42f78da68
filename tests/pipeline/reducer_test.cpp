#include "scatterd/reducer.hpp"

#include <catch2/catch.hpp>
#include <future>

#include "tests/support/rig.hpp"

namespace scatterd {
namespace {

std::vector<std::uint32_t> words_of(const Reducer& reducer, const Reduced::Array& array) {
  std::vector<std::uint32_t> words(array.shape.at(0));
  if (array.buffer == nullptr) {
    std::copy_n(static_cast<const std::uint32_t*>(array.host), words.size(), words.begin());
  } else {
    const cl::CommandQueue queue(cl::Context(reducer.context(), true));
    check_cl(
        queue.enqueueReadBuffer(cl::Buffer(array.buffer, true), CL_TRUE, 0, 4 * words.size(), words.data()),
        "read");
  }
  return words;
}

TEST_CASE("a reducer joins events that leave the device in many pieces, for callers on several threads") {
  Config config;
  config.device = test::device_config();
  config.events.emplace();
  config.limits.memory_mb = 16;
  config.batch.frames = 3;
  Reducer reducer(config);

  std::mt19937 random(1);
  const FrameFormat format{{200, 211}, Dtype::uint8, Encoding::raw};
  std::vector<test::Stream> streams;
  std::vector<std::uint32_t> pixels, counts;
  for (const double lit : {1.0, 0.0, 0.01, 0.9, 0.3, 0.0, 0.02}) {
    const test::Stream& stream = streams.emplace_back(test::random_counts(random, format, lit, 0));
    for (std::uint32_t i = 0; i < stream.size(); ++i) {
      if (stream[i] == 0) continue;
      pixels.push_back(i);
      counts.push_back(stream[i]);
    }
  }
  std::vector<Frame> frames(streams.size() + 1, Frame{.format = format});  // the last has no bytes
  for (std::size_t i = 0; i < streams.size(); ++i) frames[i].data = streams[i];

  auto on_device =
      std::async(std::launch::async, [&] { return reducer.reduce(frames, Reducer::Place::device); });
  for (const Reduced& reduced : {reducer.reduce(frames), on_device.get()}) {
    CHECK((words_of(reducer, reduced.arrays.at("events/pixels")) == pixels));
    CHECK((words_of(reducer, reduced.arrays.at("events/counts")) == counts));
    CHECK((reduced.errors.size() == 1 && reduced.errors.contains(streams.size())));
  }
}

}  // namespace
}  // namespace scatterd
