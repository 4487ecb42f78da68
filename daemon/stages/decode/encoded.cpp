#include "daemon/stages/decode/encoded.hpp"

#include "scatterd/errors.hpp"

namespace scatterd {

void check_encoded_size(const FrameFormat& format, std::size_t bytes) {
  const std::size_t decoded = format.decoded_bytes();
  const bool offsets = format.encoding == Encoding::byte_offset;
  if (offsets && format.dtype == Dtype::float32) throw InputError("byte_offset cannot hold float32 pixels");
  std::size_t least = decoded / 256 + 1;  // a byte of LZ4 stands for at most 255
  std::size_t most = 8 * decoded + 64;
  if (format.encoding == Encoding::raw) least = most = decoded;
  if (offsets) {
    least = format.shape.pixels();
    most = 15 * least;
  }
  if (bytes >= least && bytes <= most) return;
  throw InputError("the {} stream is {}: {} bytes, where a {} frame of {} takes at {} {}",
                   name_of(format.encoding), bytes < least ? "truncated" : "overlong", bytes,
                   to_string(format.shape), name_of(format.dtype), bytes < least ? "least" : "most",
                   bytes < least ? least : most);
}

void index_encoded(const FrameFormat& format, Bytes data, EncodedFrame& frame) {
  if (format.encoding == Encoding::raw || format.encoding == Encoding::byte_offset) return;
  frame.blocks.reserve(format.decoded_bytes() / 8192 + 2);
  find_blocks(format, data, frame.blocks);
}

}  // namespace scatterd
