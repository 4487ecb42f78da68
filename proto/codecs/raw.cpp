#include "proto/codecs/codecs.hpp"

namespace scatterd {

Codec raw_codec() {
  return {.name = "raw",
          .bounds =
              [](const FrameFormat& format) {
                return SizeBounds{format.decoded_bytes(), format.decoded_bytes()};
              },
          .decode = [](const FrameFormat&, Bytes encoded,
                       std::span<std::uint8_t> pixels) { copy_bytes(encoded, pixels.data()); },
          .encode = [](const FrameFormat&, Bytes pixels,
                       std::size_t) { return std::vector(pixels.begin(), pixels.end()); },
          .device_decoder = DeviceDecoder::raw};
}

}  // namespace scatterd
