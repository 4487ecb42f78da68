#include "proto/codecs/codecs.hpp"

#include <lz4.h>

#include <algorithm>
#include <bit>

#include "proto/codecs/blocks.hpp"
#include "proto/codecs/byte_offset.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

static_assert(std::endian::native == std::endian::little);

using Buffer = std::vector<std::uint8_t>;

/// No LZ4 block decodes to more than this many times its size.
constexpr std::size_t lz4_ratio_limit = 255;

/// Transposes the 8 x 8 bits whose rows are the bytes at `in`, `in_step` apart.
void transpose_bits(const std::uint8_t* in, std::size_t in_step, std::uint8_t* out, std::size_t out_step) {
  std::uint64_t bits = 0;
#pragma GCC unroll 8
  for (std::size_t row = 0; row < 8; ++row) bits |= std::uint64_t{in[row * in_step]} << 8 * row;
  const auto exchange = [&bits](std::uint64_t mask, int distance) {
    const std::uint64_t differing = (bits ^ bits >> distance) & mask;
    bits ^= differing | differing << distance;
  };
  exchange(0x00AA00AA00AA00AA, 7);
  exchange(0x0000CCCC0000CCCC, 14);
  exchange(0x00000000F0F0F0F0, 28);
#pragma GCC unroll 8
  for (std::size_t row = 0; row < 8; ++row) out[row * out_step] = static_cast<std::uint8_t>(bits >> 8 * row);
}

/// Turns a block of pixels into its bit planes, or back.
void bitshuffle(Bytes in, std::uint8_t* out, std::size_t element_bytes, bool to_planes) {
  const std::size_t plane_bytes = in.size() / element_bytes / 8;
  for (std::size_t byte = 0; byte < element_bytes; ++byte) {
    for (std::size_t group = 0; group < plane_bytes; ++group) {
      const std::size_t in_pixels = group * 8 * element_bytes + byte;
      const std::size_t in_planes = byte * 8 * plane_bytes + group;
      if (to_planes) {
        transpose_bits(in.data() + in_pixels, element_bytes, out + in_planes, plane_bytes);
      } else {
        transpose_bits(in.data() + in_planes, plane_bytes, out + in_pixels, element_bytes);
      }
    }
  }
}

bool decompress(Bytes block, std::span<std::uint8_t> out) {
  const int size = static_cast<int>(out.size());
  return LZ4_decompress_safe(text_of(block).data(), reinterpret_cast<char*>(out.data()),
                             static_cast<int>(block.size()), size) == size;
}

/// The result lies in `room`.
Bytes compress(Bytes block, Buffer& room) {
  const int size = static_cast<int>(block.size());
  room.resize(LZ4_compressBound(size));
  const int length = LZ4_compress_default(text_of(block).data(), reinterpret_cast<char*>(room.data()), size,
                                          static_cast<int>(room.size()));
  return Bytes(room).first(length);
}

Buffer decode_blocks(const FrameFormat& format, Bytes encoded) {
  std::vector<Block> blocks;
  find_blocks(format, encoded, blocks);
  if (format.decoded_bytes() / lz4_ratio_limit > encoded.size()) {
    throw InputError("the {} stream is truncated: {} bytes cannot hold {}", name_of(format.encoding),
                     encoded.size(), format.decoded_bytes());
  }
  const bool shuffled = format.encoding == Encoding::bslz4;
  Buffer pixels(format.decoded_bytes());
  Buffer planes;
  for (const Block& block : blocks) {
    const Bytes source = encoded.subspan(block.source, block.source_bytes);
    const auto target = std::span(pixels).subspan(block.target, block.target_bytes);
    if (block.stored) {
      copy_bytes(source, target.data());
      continue;
    }
    if (shuffled) planes.resize(target.size());
    if (!decompress(source, shuffled ? std::span(planes) : target)) {
      throw InputError("block {} of the {} stream is corrupt", &block - blocks.data(),
                       name_of(format.encoding));
    }
    if (shuffled) bitshuffle(planes, target.data(), size_of(format.dtype), false);
  }
  return pixels;
}

void append_big_endian(Buffer& out, std::uint64_t value, int bytes) {
  while (bytes-- > 0) out.push_back(static_cast<std::uint8_t>(value >> 8 * bytes));
}

Buffer encode_blocks(const FrameFormat& format, Bytes pixels, std::size_t block_bytes) {
  const bool shuffled = format.encoding == Encoding::bslz4;
  const std::size_t grain = shuffled ? 8 * size_of(format.dtype) : 1;
  if (block_bytes == 0 || block_bytes % grain != 0 || block_bytes > LZ4_MAX_INPUT_SIZE) {
    throw InputError("the {} block size {} is not a positive multiple of {} below 2 GB",
                     name_of(format.encoding), block_bytes, grain);
  }
  Buffer encoded;
  append_big_endian(encoded, pixels.size(), 8);
  append_big_endian(encoded, block_bytes, 4);
  const std::size_t coded = pixels.size() - pixels.size() % grain;
  Buffer planes;
  Buffer room;
  for (std::size_t at = 0; at < coded; at += block_bytes) {
    Bytes block = pixels.subspan(at, std::min(block_bytes, coded - at));
    if (shuffled) {
      planes.resize(block.size());
      bitshuffle(block, planes.data(), size_of(format.dtype), true);
      block = planes;
    }
    const Bytes compressed = compress(block, room);
    if (shuffled || compressed.size() < block.size()) block = compressed;
    append_big_endian(encoded, block.size(), 4);
    encoded.insert(encoded.end(), block.begin(), block.end());
  }
  const Bytes leftover = pixels.subspan(coded);
  encoded.insert(encoded.end(), leftover.begin(), leftover.end());
  return encoded;
}

Buffer copy_of(Bytes bytes) {
  return {bytes.begin(), bytes.end()};
}

void require_whole_frame(const FrameFormat& format, Bytes pixels) {
  if (pixels.size() == format.decoded_bytes()) return;
  throw InputError("the raw frame is {}: it holds {} bytes, but a {} frame of {} has {}",
                   pixels.size() < format.decoded_bytes() ? "truncated" : "overlong", pixels.size(),
                   to_string(format.shape), name_of(format.dtype), format.decoded_bytes());
}

}  // namespace

Buffer decode_frame(const FrameFormat& format, Bytes encoded) {
  if (format.encoding == Encoding::byte_offset) return decode_byte_offset(format, encoded);
  if (format.encoding != Encoding::raw) return decode_blocks(format, encoded);
  require_whole_frame(format, encoded);
  return copy_of(encoded);
}

Buffer encode_frame(const FrameFormat& format, Bytes pixels, std::size_t block_bytes) {
  require_whole_frame(format, pixels);
  if (format.encoding == Encoding::raw) return copy_of(pixels);
  if (format.encoding == Encoding::byte_offset) return encode_byte_offset(format, pixels);
  if (format.encoding != Encoding::lz4_block) return encode_blocks(format, pixels, block_bytes);
  Buffer room;
  return copy_of(compress(pixels, room));
}

}  // namespace scatterd
