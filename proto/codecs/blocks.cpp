#include "proto/codecs/blocks.hpp"

#include <algorithm>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t header_bytes = 12;
constexpr std::size_t largest_block = 0x7E000000;  // LZ4's limit

std::uint64_t big_endian(Bytes bytes) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

void append_big_endian(std::vector<std::uint8_t>& out, std::uint64_t value, int bytes) {
  while (bytes-- > 0) out.push_back(static_cast<std::uint8_t>(value >> 8 * bytes));
}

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

}  // namespace

std::uint64_t stated_chunk_bytes(Bytes chunk) {
  return big_endian(chunk.first(std::min<std::size_t>(8, chunk.size())));
}

std::vector<EncodedBlock> find_blocks(const BlockCompression& compression, const FrameFormat& format,
                                      Bytes encoded) {
  const std::size_t total = format.decoded_bytes();
  const std::string_view name = name_of(format.encoding);
  if (encoded.size() < header_bytes) throw InputError("the {} stream is truncated inside its header", name);
  if (const std::uint64_t stated = stated_chunk_bytes(encoded); stated != total) {
    throw InputError("the {} stream holds {} bytes, but a {} frame of {} has {}", name, stated,
                     to_string(format.shape), name_of(format.dtype), total);
  }
  const bool shuffled = compression.shuffled;
  const std::size_t grain = shuffled ? 8 * size_of(format.dtype) : 1;
  std::size_t block_bytes = big_endian(encoded.subspan(8, 4));
  if (shuffled && block_bytes == 0) block_bytes = 8192;  // bitshuffle's way to ask for its default
  if (block_bytes == 0 || block_bytes % grain != 0) {
    throw InputError("the {} block size {} is not a positive multiple of {}", name, block_bytes, grain);
  }

  std::vector<EncodedBlock> blocks;
  blocks.reserve(total / 8192 + 2);
  const auto add = [&](std::size_t source, std::size_t source_bytes, std::size_t target, std::size_t bytes,
                       bool stored) {
    blocks.push_back({static_cast<std::uint32_t>(source), static_cast<std::uint32_t>(source_bytes),
                      static_cast<std::uint32_t>(target), static_cast<std::uint32_t>(bytes), stored});
  };
  const std::size_t coded = total - total % grain;
  std::size_t at = header_bytes;
  for (std::size_t target = 0; target < coded; target += block_bytes) {
    const std::size_t left = encoded.size() - at;
    const std::size_t length = left < 4 ? 0 : big_endian(encoded.subspan(at, 4));
    if (left < 4 || length > left - 4) {
      throw InputError("the {} stream is truncated in block {}", name, blocks.size());
    }
    const std::size_t bytes = std::min(block_bytes, coded - target);
    add(at + 4, length, target, bytes, !shuffled && length == bytes);
    at += 4 + length;
  }
  const std::size_t leftover = total - coded;
  if (encoded.size() - at < leftover) throw InputError("the {} stream is truncated in its last pixels", name);
  if (encoded.size() - at > leftover) {
    throw InputError("the {} stream is overlong by {} bytes", name, encoded.size() - at - leftover);
  }
  if (leftover > 0) add(at, leftover, coded, leftover, true);
  return blocks;
}

void decode_blocks(const BlockCompression& compression, const FrameFormat& format, Bytes encoded,
                   std::span<std::uint8_t> pixels) {
  const std::vector<EncodedBlock> blocks = find_blocks(compression, format, encoded);
  std::vector<std::uint8_t> planes;
  for (const EncodedBlock& block : blocks) {
    const Bytes source = encoded.subspan(block.source, block.source_bytes);
    const auto target = pixels.subspan(block.target, block.target_bytes);
    if (block.stored) {
      copy_bytes(source, target.data());
      continue;
    }
    if (compression.shuffled) planes.resize(target.size());
    if (!compression.decompress(source, compression.shuffled ? std::span(planes) : target)) {
      throw InputError("block {} of the {} stream is corrupt", &block - blocks.data(),
                       name_of(format.encoding));
    }
    if (compression.shuffled) bitshuffle(planes, target.data(), size_of(format.dtype), false);
  }
}

std::vector<std::uint8_t> encode_blocks(const BlockCompression& compression, const FrameFormat& format,
                                        Bytes pixels, std::size_t block_bytes) {
  const bool shuffled = compression.shuffled;
  const std::size_t grain = shuffled ? 8 * size_of(format.dtype) : 1;
  if (block_bytes == 0 || block_bytes % grain != 0 || block_bytes > largest_block) {
    throw InputError("the {} block size {} is not a positive multiple of {} below 2 GB",
                     name_of(format.encoding), block_bytes, grain);
  }
  std::vector<std::uint8_t> encoded;
  append_big_endian(encoded, pixels.size(), 8);
  append_big_endian(encoded, block_bytes, 4);
  const std::size_t coded = pixels.size() - pixels.size() % grain;
  std::vector<std::uint8_t> planes;
  for (std::size_t at = 0; at < coded; at += block_bytes) {
    Bytes block = pixels.subspan(at, std::min(block_bytes, coded - at));
    if (shuffled) {
      planes.resize(block.size());
      bitshuffle(block, planes.data(), size_of(format.dtype), true);
      block = planes;
    }
    const std::vector<std::uint8_t> compressed = compression.compress(block);
    if (shuffled || compressed.size() < block.size()) block = compressed;
    append_big_endian(encoded, block.size(), 4);
    encoded.insert(encoded.end(), block.begin(), block.end());
  }
  const Bytes leftover = pixels.subspan(coded);
  encoded.insert(encoded.end(), leftover.begin(), leftover.end());
  return encoded;
}

}  // namespace scatterd
