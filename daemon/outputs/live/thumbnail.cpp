#include "daemon/outputs/live/thumbnail.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/numbers.hpp"
#include "proto/codecs/codecs.hpp"
#include "scatterd/messages.hpp"

namespace scatterd {
namespace {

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

Thumbnail thumbnail_of(const FrameFormat& format, Bytes encoded, std::span<const std::uint32_t> masked_pixels,
                       bool markers, const Viewport& viewport) {
  const std::vector<std::uint8_t> decoded = decode_frame(format, encoded);
  std::vector<bool> masked(format.shape.pixels());
  for (const std::uint32_t pixel : masked_pixels) masked[pixel] = true;

  const std::size_t bottom = std::clamp<std::size_t>(viewport.bottom, 1, format.shape.rows);
  const std::size_t right = std::clamp<std::size_t>(viewport.right, 1, format.shape.columns);
  Thumbnail thumbnail{.top = std::min(viewport.top, bottom - 1), .left = std::min(viewport.left, right - 1)};
  const std::size_t rows = bottom - thumbnail.top, columns = right - thumbnail.left;
  const std::size_t side = thumbnail.side =
      std::max(divide_up(rows, viewport.most.rows), divide_up(columns, viewport.most.columns));
  thumbnail.shape = {to_u32(divide_up(rows, side)), to_u32(divide_up(columns, side))};
  thumbnail.pairs.reserve(2 * thumbnail.shape.pixels());
  with_type(format.dtype, [&]<class T>(T) {
    const T* pixels = reinterpret_cast<const T*>(decoded.data());
    for (std::size_t top = thumbnail.top; top < bottom; top += side) {
      for (std::size_t left = thumbnail.left; left < right; left += side) {
        double sum = 0, valid = 0, all = 0;
        for (std::size_t row = top; row < std::min(bottom, top + side); ++row) {
          for (std::size_t column = left; column < std::min(right, left + side); ++column, ++all) {
            const std::size_t pixel = row * format.shape.columns + column;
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
