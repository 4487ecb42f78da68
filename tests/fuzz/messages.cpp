// What comes over sockets. An input is messages between "|message|", of parts between "|part|".
#include "scatterd/messages.hpp"

#include "daemon/stages/sparse/lit_pixels.hpp"
#include "daemon/stages/sparse/plane_reader.hpp"
#include "proto/boundary.hpp"
#include "proto/codecs/codecs.hpp"
#include "scatterd/published.hpp"
#include "tests/fuzz/target.hpp"

namespace scatterd::fuzz {
namespace {

void read_frames(const Message& message) {
  const auto* frames = std::get_if<FramesMessage>(&message);
  for (const Frame& frame : frames != nullptr ? frames->frames : std::vector<Frame>()) {
    if (frame.error.empty() && frame.format.shape.pixels() <= 4096)
      may_refuse([&] { decode_frame(frame.format, frame.data); });
  }
}

void read_published(std::span<const Bytes> parts) {
  const PublishedHeader header = read_published_header(text_of(parts[0]));
  for (const PublishedArray& array : header.arrays) published_array(header, parts.subspan(1), array.name);
}

template <Protocol protocol>
void stream(Bytes input) {
  const auto parser = make_parser(protocol, {{"rotation", "temperature"}});
  for (const auto& message : split(input, "|message|")) {
    const auto owned = split(message, "|part|");
    const std::vector<Bytes> parts(owned.begin(), owned.end());
    is_series_boundary(parts[0]);
    may_refuse([&] { read_frames(parser->parse(parts)); });
    if (protocol == Protocol::native) may_refuse([&] { read_published(parts); });
  }
}

/// Runs the host's decoders of the sparse route on any stream. Gives the frame that its lit pixels make,
/// unless it is refused.
std::optional<std::vector<std::uint8_t>> frame_of_lit_pixels(const FrameFormat& format, Bytes stream) {
  if ((format.encoding != Encoding::bslz4 && format.encoding != Encoding::events) ||
      format.dtype == Dtype::float32)
    return std::nullopt;
  check_encoded_size(format, stream.size());
  const std::vector<EncodedBlock> blocks = codec_of(format.encoding).index(format, stream);
  PlaneReader reader(format.dtype, stream.data(), blocks);
  for (std::size_t first = 0; format.encoding == Encoding::bslz4 && first < format.shape.pixels();
       first += PlaneReader::most_pixels)
    reader.read(first, PlaneReader::most_pixels);

  const std::vector<std::uint8_t> usable(format.shape.pixels() / 8 + 1 + usable_padding, 0xFF);
  std::vector<std::uint8_t> frame(format.decoded_bytes());
  const std::size_t width = size_of(format.dtype);
  const auto fill = [&](std::span<const LitPixel> lit) {
    for (const LitPixel& pixel : lit) std::memcpy(&frame.at(pixel.index * width), &pixel.bits, width);
  };
  if (find_lit_pixels(format, stream, blocks, usable, fill)) return std::nullopt;
  return frame;
}

/// Four bytes give the format. What decodes must come back the same from its encoder.
void codecs(Bytes input) {
  if (input.size() < 4) return;
  const FrameFormat format{{input[0] % 64 + 1U, input[1] + 1U},
                           static_cast<Dtype>(input[2] % 7),
                           static_cast<Encoding>(input[3] % scatterd::codecs().size())};
  const auto from_lit_pixels = frame_of_lit_pixels(format, input.subspan(4));
  const std::vector<std::uint8_t> pixels = decode_frame(format, input.subspan(4));
  require(!from_lit_pixels || *from_lit_pixels == pixels);
  require(pixels.size() == format.decoded_bytes() &&
          decode_frame(format, encode_frame(format, pixels)) == pixels);
}

const Target targets[] = {{"native", stream<Protocol::native>},
                          {"stream_v1", stream<Protocol::stream_v1>},
                          {"stream_v2", stream<Protocol::stream_v2>},
                          {"codecs", codecs}};

}  // namespace
}  // namespace scatterd::fuzz
