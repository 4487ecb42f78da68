#include "proto/codecs/codecs.hpp"

#include <algorithm>
#include <bit>

#include "scatterd/errors.hpp"

namespace scatterd {

static_assert(std::endian::native == std::endian::little);

Codec raw_codec(), byte_offset_codec(), bslz4_codec(), lz4_codec(), lz4_block_codec(), events_codec(),
    bszstd_codec();

std::vector<Codec>& codecs() {
  // The first seven are in the order of Encoding; new codecs go at the end. The table is never destroyed,
  // since threads may still use it while the process exits.
  static auto* const table = new std::vector{
      raw_codec(),          // little-endian pixels
      byte_offset_codec(),  // the binary section of a CBF file
      bslz4_codec(),        // an HDF5 chunk of the bitshuffle filter with LZ4
      lz4_codec(),          // an HDF5 chunk of the LZ4 filter
      lz4_block_codec(),    // one bare LZ4 block
      events_codec(),       // the indices and counts of the lit pixels
      bszstd_codec(),       // an HDF5 chunk of the bitshuffle filter with Zstandard
  };
  return *table;
}

std::string_view name_of(Encoding encoding) {
  return codec_of(encoding).name;
}

void check_encoded_size(const FrameFormat& format, std::size_t bytes) {
  auto [least, most] = codec_of(format.encoding).bounds(format);
  most = std::min<std::size_t>(most, INT32_MAX);  // the kernels count a frame's bytes in 31 bits
  if (bytes >= least && bytes <= most) return;
  throw InputError("the {} stream is {}: {} bytes, where a {} frame of {} takes at {} {}",
                   name_of(format.encoding), bytes < least ? "truncated" : "overlong", bytes,
                   to_string(format.shape), name_of(format.dtype), bytes < least ? "least" : "most",
                   bytes < least ? least : most);
}

std::vector<std::uint8_t> decode_frame(const FrameFormat& format, Bytes encoded) {
  check_encoded_size(format, encoded.size());
  std::vector<std::uint8_t> pixels(format.decoded_bytes());
  codec_of(format.encoding).decode(format, encoded, pixels);
  return pixels;
}

std::vector<std::uint8_t> encode_frame(const FrameFormat& format, Bytes pixels, std::size_t block_bytes) {
  check_encoded_size({format.shape, format.dtype, Encoding::raw}, pixels.size());
  return codec_of(format.encoding).encode(format, pixels, block_bytes);
}

}  // namespace scatterd
