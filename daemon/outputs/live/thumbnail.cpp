#include "daemon/outputs/live/thumbnail.hpp"

#include <cmath>

#include "daemon/base/numbers.hpp"
#include "proto/codecs/codecs.hpp"

namespace scatterd {
namespace {

constexpr std::size_t longest_side = 320;

template <class T>
bool is_valid(T value, bool markers) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isfinite(value);
  } else if constexpr (std::is_signed_v<T>) {
    return !markers || value >= 0;
  } else {
    return !markers || value != std::numeric_limits<T>::max();
  }
}

}  // namespace

Thumbnail thumbnail_of(const Shown::Sample& sample) {
  const FrameFormat& format = sample.frame.format;
  const std::size_t rows = format.shape.rows, columns = format.shape.columns;
  const std::vector<std::uint8_t> decoded = decode_frame(format, sample.bytes);
  std::vector<bool> masked(format.shape.pixels());
  for (const std::uint32_t pixel : sample.description->masked_pixels) masked[pixel] = true;

  const bool markers = sample.series->config->corrections.invalid_markers;
  const std::size_t side = divide_up(std::max(rows, columns), longest_side);
  Thumbnail thumbnail{{to_u32(divide_up(rows, side)), to_u32(divide_up(columns, side))}};
  with_type(format.dtype, [&]<class T>(T) {
    const T* pixels = reinterpret_cast<const T*>(decoded.data());
    for (std::size_t top = 0; top < rows; top += side) {
      for (std::size_t left = 0; left < columns; left += side) {
        double sum = 0, valid = 0, all = 0;
        for (std::size_t row = top; row < std::min(rows, top + side); ++row) {
          for (std::size_t column = left; column < std::min(columns, left + side); ++column, ++all) {
            const std::size_t pixel = row * columns + column;
            if (masked[pixel] || !is_valid(pixels[pixel], markers)) continue;
            sum += pixels[pixel];
            ++valid;
          }
        }
        thumbnail.pairs.insert(thumbnail.pairs.end(), {valid > 0 ? sum / valid : no_value, 1 - valid / all});
      }
    }
  });
  return thumbnail;
}

}  // namespace scatterd
