#include "daemon/stages/decode/zstd_repacking.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "daemon/base/parallel.hpp"
#include "proto/codecs/zstd/compression.hpp"

namespace scatterd {
namespace {

/// A thread takes about so many decoded bytes at a time, which stay in its core's cache.
constexpr std::size_t job_bytes = std::size_t{256} << 10;

// These are fixed by the format of LZ4 blocks.
constexpr std::size_t least_match = 4, last_literals = 5, largest_distance = 65535, most_in_token = 15;
/// A match of a plane this long is shorter than the plane, and starts far enough from the block's end.
constexpr std::size_t least_matched_plane = 16;

/// The most that blocks with so many decoded `bytes` take as LZ4.
std::size_t lz4_bound(std::size_t bytes, std::size_t blocks) {
  return bytes + bytes / 255 + 2 * blocks;
}

/// Writes the part of a length that does not fit a sequence's token.
std::uint8_t* put_long_length(std::uint8_t* out, std::size_t length) {
  if (length < most_in_token) return out;
  out = std::fill_n(out, (length - most_in_token) / 255, 255);
  *out = static_cast<std::uint8_t>((length - most_in_token) % 255);
  return out + 1;
}

/// Writes one sequence of LZ4. The last one of a block has no match, and is given a `match` of 0.
std::uint8_t* put_sequence(std::uint8_t* out, Bytes literals, std::size_t distance, std::size_t match) {
  const std::size_t stated_match = match == 0 ? 0 : match - least_match;
  *out++ = static_cast<std::uint8_t>(std::min(literals.size(), most_in_token) << 4 |
                                     std::min(stated_match, most_in_token));
  out = copy_bytes(literals, put_long_length(out, literals.size()));
  if (match == 0) return out;
  *out++ = static_cast<std::uint8_t>(distance);
  *out++ = static_cast<std::uint8_t>(distance >> 8);
  return put_long_length(out, stated_match);
}

/// Writes a block of bit planes as LZ4, with a match for each run of planes that repeat the one before.
std::uint8_t* put_planes(std::uint8_t* out, Bytes block, std::size_t plane) {
  if (plane < least_matched_plane || plane > largest_distance) return put_sequence(out, block, 0, 0);
  const auto repeats = [&](std::size_t at) {
    return at < block.size() && std::memcmp(&block[at - plane], &block[at], plane) == 0;
  };
  std::size_t written = 0;
  for (std::size_t at = plane; at < block.size(); at += plane) {
    const std::size_t start = at;
    while (repeats(at)) at += plane;
    if (at == start) continue;
    const std::size_t end = std::min(at, block.size() - last_literals);
    out = put_sequence(out, block.subspan(written, start - written), plane, end - start);
    written = end;
  }
  return put_sequence(out, block.subspan(written), 0, 0);
}

/// Adjacent blocks of one frame. Only a frame's last blocks are smaller than its first.
struct Job {
  std::size_t frame;
  std::span<EncodedBlock> blocks;
};

/// Repacks the blocks, appends them to the `frame` at `end`, and makes them point there.
void repack(std::span<EncodedBlock> blocks, std::size_t planes, std::uint8_t* frame,
            std::atomic<std::size_t>& end) {
  const std::size_t largest = blocks.front().target_bytes;
  const std::size_t decoded = blocks.back().target + blocks.back().target_bytes - blocks.front().target;
  // Memory of this size would go back to the system after each job, and its pages would fault again.
  thread_local std::vector<std::uint8_t> memory;
  memory.resize(std::max(memory.size(), largest + lz4_bound(decoded, blocks.size())));
  std::uint8_t* const first = memory.data() + largest;
  std::uint8_t* next = first;
  for (EncodedBlock& block : blocks) {
    const Bytes source(frame + block.source, block.source_bytes);
    std::uint8_t* const start = next;
    if (block.stored) {
      next = copy_bytes(source, next);
    } else if (const std::span shuffled(memory.data(), block.target_bytes);
               zstd_decompress(source, shuffled)) {
      next = put_planes(next, shuffled, shuffled.size() / planes);
    }
    block.source = to_u32(start - first);
    block.source_bytes = to_u32(next - start);
  }
  const Bytes repacked(first, next);
  const std::size_t place = end.fetch_add(repacked.size());
  copy_bytes(repacked, frame + place);
  for (EncodedBlock& block : blocks) block.source += to_u32(place);
  if (memory.size() > 8 * job_bytes) memory = std::vector<std::uint8_t>();
}

}  // namespace

// Each block takes at least four of the frame's bytes, for its length.
std::size_t bytes_with_repacking_room(const FrameFormat& format, std::size_t bytes) {
  return bytes + lz4_bound(format.decoded_bytes(), bytes / 4);
}

std::vector<EncodedFrame> repack_as_lz4(const FrameFormat& format, std::uint8_t* slot,
                                        std::span<const EncodedFrame> frames) {
  std::vector<EncodedFrame> repacked(frames.begin(), frames.end());
  std::vector<std::atomic<std::size_t>> ends(frames.size());
  std::vector<Job> jobs;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    ends[i] = frames[i].bytes;
    for (std::span<EncodedBlock> rest = repacked[i].blocks; !rest.empty();) {
      const std::size_t count = std::min(rest.size(), divide_up(job_bytes, rest.front().target_bytes));
      jobs.push_back({i, rest.first(count)});
      rest = rest.subspan(count);
    }
  }
  parallel_for(jobs.size(), [&](std::size_t index) {
    const auto [frame, blocks] = jobs[index];
    repack(blocks, 8 * size_of(format.dtype), slot + frames[frame].offset, ends[frame]);
  });
  for (std::size_t i = 0; i < frames.size(); ++i) repacked[i].bytes = ends[i];
  return repacked;
}

}  // namespace scatterd
