// Each lane of a vector works on a frame of its own, so the matrix is read once for all of them.
//
// The pixels are taken in units, of as many words of 32 pixels as there are lanes. The frames' planes of a
// unit are transposed so that each lane has its frame's words, and then the bits of each word, so that each
// lane has its frame's pixels. These are added to float32 sums, which soon go into float64 ones. Only plain
// pixels take this way: those below 65,536 and below any invalid value. Any other counts as zero here, and is
// added as a lit pixel, as in a sparse frame.
#include "daemon/stages/sparse/bright_frames.hpp"

#include <algorithm>
#include <array>
#include <bit>

// Highway compiles this file once for each kind of vector, and picks the best at run time. Arrays of vectors
// need a fixed size, which the scalable kinds lack.
#define HWY_DISABLED_TARGETS \
  (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV | HWY_SSSE3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/stages/sparse/bright_frames.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace scatterd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using WordTag = hn::CappedTag<std::uint32_t, PlaneReader::most_pixels / 32>;
using FloatTag = hn::Rebind<float, WordTag>;
using Words = hn::Vec<WordTag>;
using Floats = hn::Vec<FloatTag>;

constexpr std::size_t lanes = hn::MaxLanes(WordTag());
constexpr std::size_t unit_pixels = 32 * lanes;
constexpr std::size_t plain_planes = 16;

HWY_INLINE Words load_words(const std::uint8_t* bytes) {
  return hn::LoadU(WordTag(), reinterpret_cast<const std::uint32_t*>(bytes));
}

HWY_INLINE bool is_zero(Words words) {
  return hn::AllTrue(WordTag(), hn::Eq(words, hn::Zero(WordTag())));
}

/// Exchanges the lanes with the vectors.
HWY_INLINE void transpose_words([[maybe_unused]] Words (&rows)[lanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (std::size_t step = 1; step < lanes; step *= 2) {
    Words next[lanes];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < lanes / 2; ++i) {
      next[i] = hn::ConcatEven(WordTag(), rows[2 * i + 1], rows[2 * i]);
      next[i + lanes / 2] = hn::ConcatOdd(WordTag(), rows[2 * i + 1], rows[2 * i]);
    }
#pragma GCC unroll 16
    for (std::size_t i = 0; i < lanes; ++i) rows[i] = next[i];
  }
#endif
}

/// The four steps together transpose the two matrices of 16 x 16 bits that the rows hold side by side.
template <int step, std::uint32_t lower_bits>
HWY_INLINE void exchange_bits(Words (&rows)[plain_planes]) {
  const Words lower = hn::Set(WordTag(), lower_bits);
#pragma GCC unroll 16
  for (std::size_t i = 0; i < plain_planes; ++i) {
    if ((i & step) != 0) continue;
    const Words differing = hn::And(hn::Xor(hn::ShiftRight<step>(rows[i]), rows[i + step]), lower);
    rows[i] = hn::Xor(rows[i], hn::ShiftLeft<step>(differing));
    rows[i + step] = hn::Xor(rows[i + step], differing);
  }
}

/// One integration's sums, as [bin][signal, variance][lane].
class VectorSums {
 public:
  explicit VectorSums(const CurveSums& model)
      : model_(model),
        size_(2 * lanes * model.bins_with_padding()),
        recent_(hwy::AllocateAligned<float>(size_)),
        total_(size_) {
    std::fill_n(recent_.get(), size_, 0.0F);
  }

  void add(const float* values, std::size_t first, std::size_t count) {
    const auto add_if_width = [&]<std::uint32_t... widths>(std::integer_sequence<std::uint32_t, widths...>) {
      ((model_.width() == widths + 1 ? add_with_width<widths + 1>(values, first, count) : void()), ...);
    };
    add_if_width(std::make_integer_sequence<std::uint32_t, PixelMatrix::most_width>());
    // With eight pixels for each bin, float32 stays accurate and emptying it costs little.
    if ((recent_pixels_ += count) >= 8 * model_.bins_with_padding()) empty_recent();
  }

  void finish(std::span<BrightFrame> frames, std::size_t integration) {
    empty_recent();
    for (std::size_t lane = 0; lane < frames.size(); ++lane) {
      for (std::size_t bin = 0; bin < model_.bins_with_padding(); ++bin)
        frames[lane].sums[integration].add_to_bin(bin, total_[2 * lanes * bin + lane],
                                                  total_[2 * lanes * bin + lanes + lane]);
    }
  }

 private:
  // Neighbours add to the same bins, and each would wait for the last. So four distant pixels take turns.
  template <std::uint32_t width>
  void add_with_width(const float* HWY_RESTRICT values, std::size_t first, std::size_t count) {
    const FloatTag tag;
    const Floats least = hn::Set(tag, static_cast<float>(model_.least_variance()));
    const std::uint32_t* HWY_RESTRICT records = model_.matrix().records.data() + first * (1 + width);
    float* HWY_RESTRICT all_sums = recent_.get();
    for (std::size_t turn = 0; turn < unit_pixels / 4; ++turn) {
      __builtin_prefetch(records + (unit_pixels + 4 * turn) * (1 + width));
#pragma GCC unroll 4
      for (std::size_t pixel = turn; pixel < turn + unit_pixels; pixel += unit_pixels / 4) {
        if (pixel >= count) break;
        const std::uint32_t* record = records + pixel * (1 + width);
        const Floats value = hn::Load(tag, values + pixel * lanes),
                     variance = hn::Sub(hn::Max(value, least), least);
        float* sums = all_sums + 2 * lanes * record[0];
#pragma GCC unroll 7
        for (std::uint32_t k = 0; k < width; ++k, sums += 2 * lanes) {
          const Floats weight = hn::Set(tag, std::bit_cast<float>(record[1 + k]));
          hn::Store(hn::MulAdd(weight, value, hn::Load(tag, sums)), tag, sums);
          hn::Store(hn::MulAdd(hn::Mul(weight, weight), variance, hn::Load(tag, sums + lanes)), tag,
                    sums + lanes);
        }
      }
    }
  }

  void empty_recent() {
    const hn::CappedTag<double, lanes> wide;
    const hn::Rebind<float, decltype(wide)> narrow;
    for (std::size_t i = 0; i < size_; i += hn::Lanes(wide)) {
      hn::StoreU(hn::Add(hn::LoadU(wide, &total_[i]), hn::PromoteTo(wide, hn::Load(narrow, &recent_[i]))),
                 wide, &total_[i]);
      hn::Store(hn::Zero(narrow), narrow, &recent_[i]);
    }
    recent_pixels_ = 0;
  }

  const CurveSums& model_;
  std::size_t size_, recent_pixels_ = 0;
  hwy::AlignedFreeUniquePtr<float[]> recent_;
  std::vector<double> total_;
};

/// Turns the planes of one unit into floats, as [pixel][lane].
class UnitDecoder {
 public:
  UnitDecoder(std::span<BrightFrame> frames, Dtype dtype, const PixelRule& rule, Bytes usable)
      : frames_(frames),
        dtype_(dtype),
        planes_(8 * size_of(dtype)),
        plain_(std::min<std::size_t>(
            {plain_planes, planes_, static_cast<std::size_t>(std::countr_zero(rule.plain))})),
        usable_(usable.data()) {}

  const float* decode(std::size_t first) {
    Planes planes[lanes]{};
    Words odd[lanes];
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      odd[lane] = hn::Zero(WordTag());
      planes[lane] = lane < frames_.size() ? frames_[lane].reader.read(first, unit_pixels) : planes[0];
      for (std::size_t plane = plain_; plane < planes_; ++plane)
        odd[lane] = hn::Or(odd[lane], load_words(planes[lane].first + plane * planes[lane].stride));
      const Words listed = hn::And(odd[lane], load_words(usable_ + first / 8));
      if (lane < frames_.size() && !is_zero(listed)) add_as_lit(frames_[lane], planes[lane], listed, first);
    }
    for (std::size_t plane = 0; plane < plain_; ++plane) {
      Words rows[lanes], any = hn::Zero(WordTag());
#pragma GCC unroll 16
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        rows[lane] = hn::AndNot(odd[lane], load_words(planes[lane].first + plane * planes[lane].stride));
        any = hn::Or(any, rows[lane]);
      }
      if (!is_zero(any)) transpose_words(rows);
#pragma GCC unroll 16
      for (std::size_t word = 0; word < lanes; ++word) hn::Store(rows[word], WordTag(), words_[word][plane]);
    }
    for (std::size_t word = 0; word < lanes; ++word) unshuffle(word);
    return values_[0];
  }

 private:
  void unshuffle(std::size_t word) {
    Words rows[plain_planes];
#pragma GCC unroll 16
    for (std::size_t plane = 0; plane < plain_planes; ++plane)
      rows[plane] = hn::Load(WordTag(), words_[word][plane]);
    exchange_bits<1, 0x55555555>(rows);
    exchange_bits<2, 0x33333333>(rows);
    exchange_bits<4, 0x0F0F0F0F>(rows);
    exchange_bits<8, 0x00FF00FF>(rows);
    const hn::RebindToSigned<WordTag> whole;
#pragma GCC unroll 16
    for (std::size_t i = 0; i < plain_planes; ++i) {
      const Words low = hn::And(rows[i], hn::Set(WordTag(), 0xFFFF)), high = hn::ShiftRight<16>(rows[i]);
      hn::Store(hn::ConvertTo(FloatTag(), hn::BitCast(whole, low)), FloatTag(), values_[32 * word + i]);
      hn::Store(hn::ConvertTo(FloatTag(), hn::BitCast(whole, high)), FloatTag(), values_[32 * word + 16 + i]);
    }
  }

  void add_as_lit(BrightFrame& frame, Planes planes, Words listed, std::size_t first) {
    HWY_ALIGN std::uint32_t words[lanes];
    hn::Store(listed, WordTag(), words);
    lit_.clear();
    for (std::size_t word = 0; word < lanes; ++word) {
      for (std::uint32_t rest = words[word]; rest != 0; rest &= rest - 1) {
        const std::size_t pixel = 32 * word + std::countr_zero(rest);
        std::uint32_t bits = 0;
        for (std::size_t plane = 0; plane < planes_; ++plane)
          bits |= (planes.first[plane * planes.stride + pixel / 8] >> pixel % 8 & 1U) << plane;
        if (dtype_ == Dtype::int8 || dtype_ == Dtype::int16) bits -= (bits >> (planes_ - 1)) << planes_;
        lit_.push_back({to_u32(first + pixel), bits});
      }
    }
    for (CurveSums& sums : frame.sums) sums.add(lit_);
  }

  HWY_ALIGN std::uint32_t words_[lanes][plain_planes][lanes]{};
  HWY_ALIGN float values_[unit_pixels][lanes]{};
  std::span<BrightFrame> frames_;
  Dtype dtype_;
  std::size_t planes_, plain_;
  const std::uint8_t* usable_;
  std::vector<LitPixel> lit_;
};

}  // namespace

std::size_t count_lanes() {
  return lanes;
}

void integrate_units(std::span<BrightFrame> frames, Dtype dtype, const PixelRule& rule, Bytes usable,
                     std::size_t first, std::size_t end) {
  UnitDecoder decoder(frames, dtype, rule, usable);
  std::vector<VectorSums> integrations(frames[0].sums.begin(), frames[0].sums.end());
  for (std::size_t pixel = first; pixel < end; pixel += unit_pixels) {
    const float* values = decoder.decode(pixel);
    for (VectorSums& sums : integrations) sums.add(values, pixel, std::min(unit_pixels, end - pixel));
  }
  for (std::size_t i = 0; i < integrations.size(); ++i) integrations[i].finish(frames, i);
}

}  // namespace scatterd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scatterd {

HWY_EXPORT(count_lanes);
HWY_EXPORT(integrate_units);

std::size_t frames_side_by_side() {
  return HWY_DYNAMIC_DISPATCH(count_lanes)();
}

void integrate_side_by_side(std::span<BrightFrame> frames, Dtype dtype, const PixelRule& rule, Bytes usable,
                            std::size_t first, std::size_t end) {
  HWY_DYNAMIC_DISPATCH(integrate_units)(frames, dtype, rule, usable, first, end);
}

}  // namespace scatterd
#endif
