#include "proto/codecs/blocks.hpp"

#include <algorithm>
#include <limits>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t header_bytes = 12;

std::uint64_t big_endian(Bytes bytes) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : bytes) value = value << 8 | byte;
  return value;
}

Block block(std::size_t source, std::size_t source_bytes, std::size_t target, std::size_t bytes,
            bool stored) {
  return {static_cast<std::uint32_t>(source), static_cast<std::uint32_t>(source_bytes),
          static_cast<std::uint32_t>(target), static_cast<std::uint32_t>(bytes), stored};
}

}  // namespace

void find_blocks(const FrameFormat& format, Bytes encoded, std::vector<Block>& blocks) {
  blocks.clear();
  const std::size_t total = format.decoded_bytes();
  const std::string_view name = name_of(format.encoding);
  if (encoded.size() > std::numeric_limits<std::int32_t>::max()) {
    throw InputError("the {} stream is overlong: {} bytes", name, encoded.size());
  }
  if (format.encoding == Encoding::lz4_block) {
    blocks.push_back(block(0, encoded.size(), 0, total, false));
    return;
  }
  if (encoded.size() < header_bytes) throw InputError("the {} stream is truncated inside its header", name);
  if (const std::uint64_t stated = big_endian(encoded.first(8)); stated != total) {
    throw InputError("the {} stream holds {} bytes, but a {} frame of {} has {}", name, stated,
                     to_string(format.shape), name_of(format.dtype), total);
  }
  const bool shuffled = format.encoding == Encoding::bslz4;
  const std::size_t grain = shuffled ? 8 * size_of(format.dtype) : 1;
  std::size_t block_bytes = big_endian(encoded.subspan(8, 4));
  if (shuffled && block_bytes == 0) block_bytes = 8192;  // bitshuffle's way to ask for its default
  if (block_bytes == 0 || block_bytes % grain != 0) {
    throw InputError("the {} block size {} is not a positive multiple of {}", name, block_bytes, grain);
  }

  const std::size_t coded = total - total % grain;
  std::size_t at = header_bytes;
  for (std::size_t target = 0; target < coded; target += block_bytes) {
    const std::size_t left = encoded.size() - at;
    const std::size_t length = left < 4 ? 0 : big_endian(encoded.subspan(at, 4));
    if (left < 4 || length > left - 4) {
      throw InputError("the {} stream is truncated in block {}", name, blocks.size());
    }
    const std::size_t bytes = std::min(block_bytes, coded - target);
    blocks.push_back(block(at + 4, length, target, bytes, !shuffled && length == bytes));
    at += 4 + length;
  }
  const std::size_t leftover = total - coded;
  if (encoded.size() - at < leftover) throw InputError("the {} stream is truncated in its last pixels", name);
  if (encoded.size() - at > leftover) {
    throw InputError("the {} stream is overlong by {} bytes", name, encoded.size() - at - leftover);
  }
  if (leftover > 0) blocks.push_back(block(at, leftover, coded, leftover, true));
}

}  // namespace scatterd
