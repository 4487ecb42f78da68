// What comes over sockets. An input is messages between "|message|", of parts between "|part|".
#include "scatterd/messages.hpp"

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

/// Four bytes give the format. What decodes must come back the same from its encoder.
void codecs(Bytes input) {
  if (input.size() < 4) return;
  const FrameFormat format{{input[0] % 64 + 1U, input[1] + 1U},
                           static_cast<Dtype>(input[2] % 7),
                           static_cast<Encoding>(input[3] % scatterd::codecs().size())};
  const std::vector<std::uint8_t> pixels = decode_frame(format, input.subspan(4));
  require(pixels.size() == format.decoded_bytes() &&
          decode_frame(format, encode_frame(format, pixels)) == pixels);
}

const Target targets[] = {{"native", stream<Protocol::native>},
                          {"stream_v1", stream<Protocol::stream_v1>},
                          {"stream_v2", stream<Protocol::stream_v2>},
                          {"codecs", codecs}};

}  // namespace
}  // namespace scatterd::fuzz
