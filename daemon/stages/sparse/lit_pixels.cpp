#include "daemon/stages/sparse/lit_pixels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "daemon/base/bytes.hpp"
#include "daemon/stages/sparse/lz4_runs.hpp"
#include "proto/codecs/events.hpp"

namespace scatterd {
namespace {

/// The pixels are handed on after each block, or when there are so many.
constexpr std::size_t pixels_at_a_time = 2048;
/// Events need no decoding, and only so many can have their weights fetched ahead.
constexpr std::size_t events_at_a_time = 64;
using Line = std::uint64_t __attribute__((vector_size(16)));
using Lines = std::array<Line, 4>;
static_assert(sizeof(Lines) <= lz4_spill);

template <class T>
class LitPixelFinder {
 public:
  LitPixelFinder(Bytes usable, const std::function<void(std::span<const LitPixel>)>& take)
      : usable_(usable.data()), take_(take) {}

  /// Gives false if the block is corrupt.
  bool add_block(Bytes frame, const EncodedBlock& block) {
    const std::uint32_t first = block.target / sizeof(T);
    Bytes source = frame.subspan(block.source, block.source_bytes);
    if (block.stored) {
      add_plain(source.data(), first, block.target_bytes / sizeof(T));
      return true;
    }
    if (block.source + source.size() + lz4_spill > frame.size()) {
      padded_source_.assign(source.begin(), source.end());
      padded_source_.resize(source.size() + lz4_spill);
      source = Bytes(padded_source_).first(source.size());
    }
    plane_bytes_ = block.target_bytes / planes;
    if (planes_.size() < block.target_bytes + lz4_spill) {
      planes_.resize(block.target_bytes + lz4_spill);
      words_.resize(divide_up(plane_bytes_, 8) + 1);
      above_one_.resize(round_up(plane_bytes_, sizeof(Lines)) / 8);
    }
    const std::optional<FilledPlanes> filled =
        decode_lz4_runs(source, planes_.data(), block.target_bytes, plane_bytes_);
    if (!filled) return false;
    used_planes_ = divide_up(filled->bytes, plane_bytes_);
    last_repeats_ = filled->last_repeats;
    add_words(find_words(first), first);
    std::fill_n(planes_.begin(), filled->bytes, 0);
    flush();
    return true;
  }

  void add_events(const EventStream& events) {
    for (std::size_t i = 0; i < events.size(); ++i) {
      add_pixel(events.pixel(i), load<T>(events.count(i)));
      if (count_ == events_at_a_time) flush();
    }
  }

  void flush() {
    take_(std::span(found_).first(count_));
    count_ = 0;
  }

 private:
  static constexpr std::size_t planes = 8 * sizeof(T);

  /// Sixty-four pixels, of which at least one is lit and usable.
  struct LitWord {
    std::uint64_t lit;
    std::size_t word;  ///< Its place in each plane.
  };

  static std::uint32_t widened(T value) {
    return static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
  }

  void add_pixel(std::uint32_t index, T value) {
    if (value != 0 && (usable_[index / 8] >> index % 8 & 1) != 0) found_[count_++] = {index, widened(value)};
  }

  void add_plain(const std::uint8_t* pixels, std::uint32_t first, std::uint32_t count) {
    for (std::uint32_t i = 0; i < count; ++i) {
      add_pixel(first + i, load<T>(pixels + i * sizeof(T)));
      if (count_ >= pixels_at_a_time) flush();
    }
  }

  const std::uint64_t* join_upper_planes() {
    const std::size_t first_plane = last_repeats_ && used_planes_ == 1 ? 0 : 1;
    for (std::size_t at = 0; at < plane_bytes_; at += sizeof(Lines)) {
      Lines joined{};
      for (std::size_t plane = first_plane; plane < used_planes_; ++plane) {
        const std::uint8_t* bytes = &planes_[plane * plane_bytes_ + at];
#pragma GCC unroll 4
        for (std::size_t i = 0; i < joined.size(); ++i) joined[i] |= load<Line>(bytes + i * sizeof(Line));
      }
      std::memcpy(&above_one_[at / 8], joined.data(), sizeof joined);
    }
    return above_one_.data();
  }

  /// The words are listed without a branch, since no processor can predict which of them are empty.
  std::span<const LitWord> find_words(std::uint32_t first) {
    const std::uint8_t *bytes = planes_.data(), *usable = usable_ + first / 8;
    const std::size_t plane_bytes = plane_bytes_, words = divide_up(plane_bytes, 8);
    const std::uint64_t* above_one = join_upper_planes();
    LitWord* next = words_.data();
    const auto list = [&](std::size_t i, std::uint64_t in_block) {
      const std::uint64_t lit = (load<std::uint64_t>(bytes + 8 * i) | above_one[i]) &
                                load<std::uint64_t>(usable + 8 * i) & in_block;
      *next = {lit, i};
      next += lit != 0 ? 1 : 0;
    };
    for (std::size_t i = 0; i < plane_bytes / 8; ++i) list(i, ~std::uint64_t{0});
    if (plane_bytes % 8 != 0) list(words - 1, (std::uint64_t{1} << plane_bytes % 8 * 8) - 1);
    return {words_.data(), next};
  }

  /// Nearly every word has up to three lit pixels, which are all 1. These too are listed without a branch.
  void add_words(std::span<const LitWord> words, std::uint32_t first) {
    constexpr std::uint64_t top = std::uint64_t{1} << 63;
    LitPixel* next = &found_[count_];
    for (const auto [lit, word] : words) {
      const auto start = static_cast<std::uint32_t>(first + 64 * word);
      LitPixel* const begin = next;
      const auto take_lowest = [&](std::uint64_t bits) {
        *next = {start + std::countr_zero(bits | top), 1};
        next += bits != 0 ? 1 : 0;
        return bits & (bits - 1);
      };
      std::uint64_t rest = take_lowest(take_lowest(take_lowest(lit)));
      while (rest != 0) rest = take_lowest(rest);
      if ((above_one_[word] & lit) != 0) {
        for (LitPixel& pixel : std::span(begin, next)) pixel.bits = value_at(pixel.index - first);
      }
      if (next < &found_[pixels_at_a_time]) continue;
      count_ = next - found_.data();
      flush();
      next = found_.data();
    }
    count_ = next - found_.data();
  }

  std::uint32_t value_at(std::size_t pixel) const {
    std::uint32_t bits = 0, higher = 0;
    for (std::size_t plane = 0; plane < used_planes_; ++plane) {
      const std::uint32_t bit = planes_[plane * plane_bytes_ + pixel / 8] >> pixel % 8 & 1U;
      bits |= bit << plane;
      higher = -bit << plane;
    }
    if (last_repeats_) bits |= higher;
    return widened(static_cast<T>(bits));
  }

  const std::uint8_t* usable_;
  const std::function<void(std::span<const LitPixel>)>& take_;
  std::vector<std::uint8_t> padded_source_;  ///< A copy of a block that lies too near the frame's end.
  std::vector<std::uint8_t> planes_;         ///< Is all zeros between blocks.
  std::size_t plane_bytes_ = 0, used_planes_ = 0;
  bool last_repeats_ = false;
  std::vector<std::uint64_t> above_one_;  ///< The OR of all planes but the lowest.
  std::vector<LitWord> words_;
  std::array<LitPixel, pixels_at_a_time + 64 + 1> found_;
  std::size_t count_ = 0;
};

}  // namespace

std::optional<std::uint32_t> find_lit_pixels(const FrameFormat& format, Bytes frame,
                                             std::span<const EncodedBlock> blocks, Bytes usable,
                                             const std::function<void(std::span<const LitPixel>)>& take) {
  return with_type(format.dtype, [&]<class T>(T) -> std::optional<std::uint32_t> {
    if constexpr (std::is_integral_v<T>) {
      LitPixelFinder<T> finder(usable, take);
      if (format.encoding == Encoding::events) {
        finder.add_events({format.dtype, frame});
      } else {
        for (std::uint32_t i = 0; i < blocks.size(); ++i) {
          if (!finder.add_block(frame, blocks[i])) return i;
        }
      }
      finder.flush();
    }
    return std::nullopt;
  });
}

}  // namespace scatterd
