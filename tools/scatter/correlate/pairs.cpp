#include "tools/scatter/correlate/pairs.hpp"

#include "daemon/base/interrupt.hpp"

namespace scatterd {
namespace {

constexpr double pairs_in_launch = 5e7;  // keeps each launch well within the device's timeout

}  // namespace

PairCorrelator::PairCorrelator(Queue& queue, const StoredLists& lists, const PixelBlocks& blocks,
                               std::uint32_t length)
    : queue_(queue),
      blocks_(blocks),
      length_(length),
      pairs_before_{0},
      offsets_(queue.device(), lists.offsets),
      times_(queue.device(), lists.times),
      counts_(queue.device(), lists.counts) {
  std::vector<std::array<std::uint32_t, 2>> region_pixels;
  for (std::uint32_t block = 0; block < blocks.count(); ++block) {
    for (std::size_t i = blocks.first_pixel[block]; i < blocks.first_pixel[block + 1]; ++i) {
      const std::uint32_t pixel = blocks.pixels[i];
      region_pixels.push_back({pixel, block});
      const auto events = static_cast<double>(lists.offsets[pixel + 1] - lists.offsets[pixel]);
      pairs_before_.push_back(pairs_before_.back() + events * events / 2);
    }
  }
  region_pixels_ = Buffer(queue.device(), region_pixels);
}

template <class... Arguments>
void PairCorrelator::run_for_pixels(std::string_view kernel, std::size_t first, std::size_t last,
                                    const Arguments&... arguments) {
  const double share = static_cast<double>(lags_) / length_;
  for (std::size_t end = first; first < last; first = end) {
    if (interrupted()) throw std::runtime_error("interrupted");
    end = std::ranges::upper_bound(pairs_before_, pairs_before_[first] + pairs_in_launch / share) -
          pairs_before_.begin();
    end = std::min(end, last);
    progress_.value().show_share(kernel == "pairs_by_lag" ? "g2" : "two-time maps",
                                 pairs_before_[first] / pairs_before_.back());
    queue_.run(kernel, {end - first}, region_pixels_, to_u32(first), offsets_, times_, counts_, arguments...);
    queue_.wait();
  }
}

Buffer PairCorrelator::zeros(std::size_t count) {
  Buffer buffer;
  buffer.reserve(queue_.device(), count * sizeof(std::uint64_t));
  queue_.clear(buffer, 0, buffer.bytes());
  return buffer;
}

template <class T>
std::vector<T> PairCorrelator::fetch(const Buffer& from) {
  std::vector<T> values(from.bytes() / sizeof(T));
  queue_.download("download_sums", from, 0, from.bytes(), values.data());
  queue_.wait();
  return values;
}

G2 PairCorrelator::g2(std::uint32_t lags) {
  lags_ = lags;
  progress_.emplace();
  const Buffer products = zeros(blocks_.count() * lags), sums = zeros(blocks_.count() * length_);
  run_for_pixels("pairs_by_lag", 0, blocks_.pixels.size(), length_, lags, products, sums);
  const auto as_doubles = [&](const Buffer& from) {
    const std::vector<std::uint64_t> exact = fetch<std::uint64_t>(from);
    return std::vector<double>(exact.begin(), exact.end());
  };
  const std::size_t rows = blocks_.count() + blocks_.regions();
  sums_ = as_doubles(sums);
  sums_.resize(rows * length_);
  for (std::size_t region = 0; region < blocks_.regions(); ++region) {
    for (std::size_t block = blocks_.first_block[region]; block < blocks_.first_block[region + 1]; ++block) {
      for (std::size_t time = 0; time < length_; ++time)
        sums_[(blocks_.count() + region) * length_ + time] += sums_[block * length_ + time];
    }
  }
  const Buffer norms = zeros(rows * lags), all_sums(queue_.device(), sums_);
  queue_.run("lag_norms", {divide_up(lags, queue_.device().tuning().map_lanes), rows}, all_sums, length_,
             lags, norms);
  std::vector<std::array<std::uint64_t, 2>> columns(lags);
  for (std::uint64_t lag = 0; lag < lags; ++lag) columns[lag] = {lag, lag};
  return normalize(blocks_, as_doubles(products), fetch<double>(norms), columns);
}

std::vector<float> PairCorrelator::two_time(std::size_t region, std::uint32_t step) {
  const std::size_t side = divide_up(length_, step), reach = divide_up(lags_ - 1, step);
  const Buffer on_device = zeros(side * side);
  if (region == 0) progress_.emplace();
  const std::size_t first = blocks_.first_pixel[blocks_.first_block[region]];
  run_for_pixels("pairs_by_time", first, first + blocks_.pixels_in(region), step, to_u32(side), to_u32(reach),
                 on_device);
  const std::vector<std::uint64_t> products = fetch<std::uint64_t>(on_device);

  std::vector<double> sums(side);
  for (std::size_t time = 0; time < length_; ++time)
    sums[time / step] += sums_[(blocks_.count() + region) * length_ + time];
  std::vector<float> map(side * side, static_cast<float>(no_value));
  const auto pixels = static_cast<double>(blocks_.pixels_in(region));
  for (std::size_t row = 0; row < side; ++row) {
    for (std::size_t column = row; column < std::min(side, row + reach + 1); ++column) {
      const double norm = sums[row] * sums[column];
      if (norm > 0)
        map[row * side + column] = map[column * side + row] =
            static_cast<float>(pixels * static_cast<double>(products[row * side + column]) / norm);
    }
  }
  return map;
}

}  // namespace scatterd
