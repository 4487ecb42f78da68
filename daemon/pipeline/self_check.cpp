#include "daemon/pipeline/self_check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "proto/codecs/codecs.hpp"

namespace scatterd {
namespace {

constexpr Shape shape{131, 149};  // large enough for a block that does not fit local memory
constexpr std::uint32_t bins = 7;

/// Every sum is an integer below 2^24, so the device must get it exactly.
struct Sample {
  Sample() : pixels(shape.pixels()), signal(bins), count(bins) {
    matrix.offsets.push_back(0);
    for (std::uint32_t bin = 0; bin < bins; ++bin) {
      for (std::uint32_t i = bin; i < pixels.size(); i += bins) {
        pixels[i] = i % 97 == 0 ? -1 : i % 1009 == 1 ? 40000 : static_cast<std::int32_t>(i * i % 13 * 17);
        matrix.pixels.push_back(i);
        signal[bin] += static_cast<float>(std::max(pixels[i], 0));
        count[bin] += pixels[i] >= 0 ? 1.0F : 0.0F;
      }
      matrix.offsets.push_back(to_u32(matrix.pixels.size()));
    }
    matrix.weights.assign(pixels.size(), 1);
    for (std::uint32_t i = 0; i < pixels.size(); ++i) {
      if (pixels[i] <= 0) continue;
      event_pixels.push_back(i);
      event_counts.push_back(pixels[i]);
    }
  }

  bool agrees(const SeriesResults& results) const {
    return std::ranges::equal(results.column("events", "pixels").cell<std::uint32_t>(0), event_pixels) &&
           std::ranges::equal(results.column("events", "counts").cell<std::uint32_t>(0), event_counts) &&
           std::ranges::equal(results.column("check", "sum_signal").cell<float>(0), signal) &&
           std::ranges::equal(results.column("check", "count").cell<float>(0), count);
  }

  std::vector<std::int32_t> pixels;
  Matrix matrix;
  std::vector<float> signal, count;
  std::vector<std::uint32_t> event_pixels, event_counts;
};

}  // namespace

void self_check(const Device& device, const BatchLimits& limits, BatchWorker& worker) {
  static const Sample sample;
  const Config config{.integrations = {{.name = "check", .matrix = "check"}}, .events = EventsConfig()};
  Calibration calibration;
  calibration.matrices["check"] = std::make_shared<GivenMatrix>(GivenMatrix{sample.matrix});
  Profile unused;
  const auto plan = std::make_shared<const Plan>(
      make_plan({config, device}, {config, device, calibration, shape, limits.result_bytes, unused, {}}));
  const auto slot = std::make_shared<Pinned>(device, 8 * shape.pixels());

  const std::pair<Encoding, std::size_t> cases[] = {{Encoding::byte_offset, 0},
                                                    {Encoding::bslz4, 8192},
                                                    {Encoding::bslz4, 1 << 17},
                                                    {Encoding::bszstd, 8192}};
  for (const auto& [encoding, block_bytes] : cases) {
    const FrameFormat format{shape, Dtype::int32, encoding};
    const std::vector<std::uint8_t> stream =
        encode_frame(format, bytes_of(std::span(sample.pixels)), block_bytes);
    copy_bytes(stream, slot->data());
    Batch batch;
    batch.spec = {plan, {}, format, 1};
    batch.slot = slot;
    batch.members.resize(1);
    batch.encoded.emplace_back().bytes = stream.size();
    index_encoded(format, stream, batch.encoded[0]);
    worker.reduce(batch, [&](const BatchResults& results) {
      if (sample.agrees({.groups = results.groups})) return;
      throw DeviceError(fmt::format("{} fails the self-check: it gets a known {} frame wrong",
                                    device.info().status.name, name_of(format.encoding)));
    });
  }
}

}  // namespace scatterd
