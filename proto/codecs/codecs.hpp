// The table of codecs: everything that scatterd knows about an encoding is in its Codec.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// A part of an encoded frame that can be decoded without the others.
struct EncodedBlock {
  std::uint32_t source;  ///< Where its bytes start in the encoded frame.
  std::uint32_t source_bytes;
  std::uint32_t target;  ///< Where its bytes start in the decoded frame.
  std::uint32_t target_bytes;
  bool stored;  ///< It is neither compressed nor shuffled.
};

struct SizeBounds {
  std::size_t least, most;
};

/// The HDF5 filter whose chunks are frames of an encoding.
struct Hdf5Filter {
  static constexpr int bitshuffle = 32008;

  int id;
  const char* name;
  std::uint64_t (*decoded_bytes)(Bytes chunk);  ///< Reads the size that a chunk states for its pixels.
  unsigned compression = 0;  ///< Only for `bitshuffle`: its number for the compression of the blocks.
};

/// The kernels that decode an encoding. With `none`, the host decodes each frame before it is uploaded.
enum class DeviceDecoder : std::uint8_t {
  none,
  raw,
  byte_offset,
  lz4,
  bitshuffle_lz4,
  events,
  bitshuffle_zstd
};

/// The code for one encoding. Any thread may call its functions. They throw InputError, saying what is wrong,
/// for a damaged stream or a pixel type that the encoding cannot hold.
struct Codec {
  std::string_view name;  ///< In lower case.

  /// Gives the sizes that an encoded frame can have. The least is 1 or more.
  std::function<SizeBounds(const FrameFormat&)> bounds;

  /// Lists the blocks of a frame whose size is within the bounds. They must lie inside `encoded` and cover
  /// the decoded frame exactly. Only a codec whose device decoder works on blocks needs this.
  std::function<std::vector<EncodedBlock>(const FrameFormat&, Bytes encoded)> index;

  /// Fills all of `pixels`, little-endian, from a frame whose size is within the bounds.
  std::function<void(const FrameFormat&, Bytes encoded, std::span<std::uint8_t> pixels)> decode;

  /// Encodes a whole frame. A codec without blocks ignores `block_bytes`.
  std::function<std::vector<std::uint8_t>(const FrameFormat&, Bytes pixels, std::size_t block_bytes)> encode;

  std::optional<Hdf5Filter> hdf5_filter;
  DeviceDecoder device_decoder = DeviceDecoder::none;
  bool native = true;  ///< The native protocol carries it, and users may ask for it by name.
};

/// The table, which an Encoding indexes. A codec may be appended only while no other thread uses it.
std::vector<Codec>& codecs();

inline const Codec& codec_of(Encoding encoding) {
  return codecs().at(static_cast<std::size_t>(encoding));
}

/// Throws InputError unless a frame of this format can have `bytes` bytes when it is encoded.
void check_encoded_size(const FrameFormat& format, std::size_t bytes);

/// Decodes a frame on the host and gives its little-endian pixels. Throws InputError for a damaged stream.
std::vector<std::uint8_t> decode_frame(const FrameFormat& format, Bytes encoded);

/// Encodes a frame on the host. `block_bytes` is the block size of lz4, and of bslz4 and bszstd, where it is
/// a multiple of eight pixels.
std::vector<std::uint8_t> encode_frame(const FrameFormat& format, Bytes pixels,
                                       std::size_t block_bytes = 8192);

}  // namespace scatterd
