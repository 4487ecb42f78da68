#include "daemon/stages/decode/encoded.hpp"

namespace scatterd {
namespace {

bool is_decoded_on_host(const FrameFormat& format) {
  return codec_of(format.encoding).device_decoder == DeviceDecoder::none;
}

}  // namespace

FrameFormat format_on_device(const FrameFormat& format) {
  return {format.shape, format.dtype, is_decoded_on_host(format) ? Encoding::raw : format.encoding};
}

std::size_t bytes_on_device(const FrameFormat& format, std::size_t bytes) {
  if (bytes == 0) return 0;
  return is_decoded_on_host(format) ? format.decoded_bytes() : bytes;
}

void load_encoded(const FrameFormat& format, std::size_t bytes, const Fill& fill, std::uint8_t* slot,
                  EncodedFrame& frame) {
  const std::span place(slot + frame.offset, bytes_on_device(format, bytes));
  if (bytes > 0 && is_decoded_on_host(format)) {
    std::vector<std::uint8_t> encoded(bytes);
    fill(encoded);
    codec_of(format.encoding).decode(format, encoded, place);
  } else {
    fill(place);
    index_encoded(format, place, frame);
  }
  frame.bytes = place.size();
}

void index_encoded(const FrameFormat& format, Bytes data, EncodedFrame& frame) {
  if (const Codec& codec = codec_of(format.encoding); codec.index) frame.blocks = codec.index(format, data);
}

}  // namespace scatterd
