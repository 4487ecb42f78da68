#include "tools/scatter/correlate/pairs.hpp"

#include <numeric>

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
  const std::size_t rows = blocks_.rows();
  sums_ = as_doubles(sums);
  sums_.resize(rows * length_);
  totals_.assign(blocks_.bins(), 0);
  for (std::size_t bin = 0; bin < blocks_.bins(); ++bin) {
    double* const of_bin = &sums_[(blocks_.count() + bin) * length_];
    for (std::size_t block = blocks_.first_block[bin]; block < blocks_.first_block[bin + 1]; ++block) {
      for (std::size_t time = 0; time < length_; ++time) of_bin[time] += sums_[block * length_ + time];
    }
    totals_[bin] = std::reduce(of_bin, of_bin + length_);
  }
  const Buffer norms = zeros(rows * lags), all_sums(queue_.device(), sums_);
  queue_.run("lag_norms", {divide_up(lags, queue_.device().tuning().map_lanes), rows}, all_sums, length_,
             lags, norms);
  std::vector<std::array<std::uint64_t, 2>> columns(lags);
  for (std::uint64_t lag = 0; lag < lags; ++lag) columns[lag] = {lag, lag};
  return normalize(blocks_, {as_doubles(products), fetch<double>(norms), totals_}, columns);
}

std::vector<std::uint64_t> PairCorrelator::products_by_time(std::size_t bin, std::uint32_t step) {
  const std::size_t side = divide_up(length_, step), reach = divide_up(lags_ - 1, step);
  const Buffer on_device = zeros(side * side);
  run_for_pixels("pairs_by_time", blocks_.first_pixel_of(bin), blocks_.first_pixel_of(bin + 1), step,
                 to_u32(side), to_u32(reach), on_device);
  return fetch<std::uint64_t>(on_device);
}

std::vector<float> PairCorrelator::two_time(std::size_t region, std::uint32_t step) {
  const std::size_t side = divide_up(length_, step), reach = divide_up(lags_ - 1, step);
  if (region == 0) progress_.emplace();
  const auto for_upper_half = [&](const auto& visit) {
    for (std::size_t row = 0; row < side; ++row) {
      for (std::size_t column = row; column < std::min(side, row + reach + 1); ++column)
        visit(row, column, row * side + column);
    }
  };
  // The sums over the static bins, of which the map is the ratio.
  std::vector<float> correlated(blocks_.is_cut ? side * side : 0), uncorrelated(correlated.size());
  std::vector<float> map(side * side, static_cast<float>(no_value));
  const auto set_ratio = [&](std::size_t row, std::size_t column, double above, double below) {
    if (below > 0) map[row * side + column] = map[column * side + row] = static_cast<float>(above / below);
  };
  for (std::size_t bin = blocks_.first_bin[region]; bin < blocks_.first_bin[region + 1]; ++bin) {
    const std::vector<std::uint64_t> exact = products_by_time(bin, step);
    std::vector<double> sums(side);
    for (std::size_t time = 0; time < length_; ++time)
      sums[time / step] += sums_[(blocks_.count() + bin) * length_ + time];
    const auto pixels = static_cast<double>(blocks_.pixels_in(bin));
    const double weight = static_weight(pixels, totals_[bin]);
    for_upper_half([&](std::size_t row, std::size_t column, std::size_t at) {
      const double products = static_cast<double>(exact[at]), norm = sums[row] * sums[column];
      if (!blocks_.is_cut) return set_ratio(row, column, pixels * products, norm);
      correlated[at] += static_cast<float>(weight * products);
      uncorrelated[at] += static_cast<float>(weight * uncorrelated_products(pixels, products, norm));
    });
  }
  if (blocks_.is_cut) {
    for_upper_half([&](std::size_t row, std::size_t column, std::size_t at) {
      set_ratio(row, column, correlated[at], uncorrelated[at]);
    });
  }
  return map;
}

}  // namespace scatterd
