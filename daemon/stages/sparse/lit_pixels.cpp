#include "daemon/stages/sparse/lit_pixels.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "daemon/stages/sparse/lz4_runs.hpp"

namespace scatterd {
namespace {

/// The pixels are handed on after each block, or when there are so many.
constexpr std::size_t pixels_at_a_time = 2048;
/// Planes are read in lines of four words, each with a bit for 64 pixels.
constexpr std::size_t line_bytes = 32;
using Line = std::uint64_t __attribute__((vector_size(line_bytes)));

std::uint64_t word_at(const std::uint8_t* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

template <class T>
class LitPixelFinder {
 public:
  LitPixelFinder(Bytes usable, const std::function<void(std::span<const LitPixel>)>& take)
      : usable_(usable.data()), take_(take) {}

  /// Gives false if the block is corrupt.
  bool add_block(const std::uint8_t* frame, const EncodedBlock& block) {
    const std::uint32_t first = block.target / sizeof(T);
    if (block.stored) {
      add_plain(frame + block.source, first, block.target_bytes / sizeof(T));
      return true;
    }
    const std::size_t plane_bytes = block.target_bytes / planes;
    if (planes_.size() < block.target_bytes + lz4_spill) {
      planes_.resize(block.target_bytes + lz4_spill);
      words_.resize(divide_up(plane_bytes, line_bytes) * 4 + 1);
    }
    if (!decode_lz4_runs({frame + block.source, block.source_bytes}, planes_.data(), block.target_bytes))
      return false;
    add_words(find_words(first, plane_bytes), first, plane_bytes);
    flush();
    return true;
  }

  void flush() {
    take_(std::span(found_).first(count_));
    count_ = 0;
  }

 private:
  static constexpr std::size_t planes = 8 * sizeof(T);

  /// Sixty-four pixels, of which at least one is lit and usable.
  struct LitWord {
    std::uint64_t lit, above_one;
    std::size_t byte;  ///< Its place in each plane.
  };

  static std::uint32_t widened(T value) {
    return static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
  }

  void add_plain(const std::uint8_t* pixels, std::uint32_t first, std::uint32_t count) {
    for (std::uint32_t i = 0; i < count; ++i) {
      T value = 0;
      std::memcpy(&value, pixels + i * sizeof(T), sizeof(T));
      const std::uint32_t index = first + i;
      if (value != 0 && (usable_[index / 8] >> index % 8 & 1) != 0)
        found_[count_++] = {index, widened(value)};
      if (count_ >= pixels_at_a_time) flush();
    }
  }

  /// The words are listed without a branch, since no processor can predict which of them are empty.
  std::span<const LitWord> find_words(std::uint32_t first, std::size_t plane_bytes) {
    const std::uint8_t *bytes = planes_.data(), *usable = usable_ + first / 8;
    LitWord* next = words_.data();
    for (std::size_t at = 0; at < plane_bytes; at += line_bytes) {
      Line above_one{};
#pragma GCC unroll 32
      for (std::size_t plane = 1; plane < planes; ++plane) {
        Line line;
        std::memcpy(&line, bytes + plane * plane_bytes + at, line_bytes);
        above_one |= line;
      }
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i) {
        const std::size_t byte = at + 8 * i;
        if (byte >= plane_bytes) break;
        std::uint64_t lit = (word_at(bytes + byte) | above_one[i]) & word_at(usable + byte);
        if (plane_bytes - byte < 8) lit &= (std::uint64_t{1} << 8 * (plane_bytes - byte)) - 1;
        *next = {lit, above_one[i], byte};
        next += lit != 0 ? 1 : 0;
      }
    }
    return {words_.data(), next};
  }

  void add_words(std::span<const LitWord> words, std::uint32_t first, std::size_t plane_bytes) {
    for (const auto& [lit, above_one, byte] : words) {
      LitPixel* next = &found_[count_];
      for (std::uint64_t rest = lit; rest != 0; rest &= rest - 1) {
        const auto bit = static_cast<std::uint32_t>(std::countr_zero(rest));
        *next = {first + to_u32(8 * byte) + bit, 1};
        if ((above_one >> bit & 1) != 0) next->bits = value_at(byte + bit / 8, bit % 8, plane_bytes);
        ++next;
      }
      count_ = next - found_.data();
      if (count_ >= pixels_at_a_time) flush();
    }
  }

  std::uint32_t value_at(std::size_t byte, std::uint32_t bit, std::size_t plane_bytes) const {
    std::uint32_t bits = 0;
#pragma GCC unroll 32
    for (std::size_t plane = 0; plane < planes; ++plane)
      bits |= (planes_[plane * plane_bytes + byte] >> bit & 1U) << plane;
    return widened(static_cast<T>(bits));
  }

  const std::uint8_t* usable_;
  const std::function<void(std::span<const LitPixel>)>& take_;
  std::vector<std::uint8_t> planes_;
  std::vector<LitWord> words_;
  std::array<LitPixel, pixels_at_a_time + 64> found_;
  std::size_t count_ = 0;
};

}  // namespace

std::optional<std::uint32_t> find_lit_pixels(Dtype dtype, const std::uint8_t* frame,
                                             std::span<const EncodedBlock> blocks, Bytes usable,
                                             const std::function<void(std::span<const LitPixel>)>& take) {
  return with_type(dtype, [&]<class T>(T) -> std::optional<std::uint32_t> {
    if constexpr (std::is_integral_v<T>) {
      LitPixelFinder<T> finder(usable, take);
      for (std::uint32_t i = 0; i < blocks.size(); ++i) {
        if (!finder.add_block(frame, blocks[i])) return i;
      }
      finder.flush();
    }
    return std::nullopt;
  });
}

}  // namespace scatterd
