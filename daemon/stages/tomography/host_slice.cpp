// The filter of projections.hpp, and its reconstruction of one slice on the host.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "daemon/base/numbers.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/stages/tomography/projections.hpp"

namespace scatterd {
namespace {

using std::numbers::pi;

/// Gives the factor by which a filter damps the ramp, at one of `length` frequencies in the order of an FFT.
double window_at(ProjectionFilter filter, std::size_t index, std::size_t length) {
  const auto size = static_cast<double>(length);
  const auto from_lowest = static_cast<double>((index + length / 2) % length);
  const double phase = pi * (from_lowest / size - 0.5), cosine = std::cos(2 * pi * from_lowest / (size - 1));
  switch (filter) {
    case ProjectionFilter::shepp_logan:
      return index == 0 ? 1 : std::sin(phase) / phase;
    case ProjectionFilter::cosine:
      return std::cos(phase);
    case ProjectionFilter::hamming:
      return 0.54 - 0.46 * cosine;
    case ProjectionFilter::hann:
      return 0.5 - 0.5 * cosine;
    case ProjectionFilter::ramp:
      break;
  }
  return 1;
}

/// Gives the real part of the Fourier transform of as many numbers as a power of two.
std::vector<double> cosine_transform(const std::vector<double>& numbers) {
  const std::size_t length = numbers.size();
  std::vector<double> cosines(length), transformed(length);
  for (std::size_t i = 0; i < length; ++i)
    cosines[i] = std::cos(2 * pi * static_cast<double>(i) / static_cast<double>(length));
  for (std::size_t k = 0; k <= length / 2; ++k) {
    double sum = 0;
    for (std::size_t i = 0; i < length; ++i) sum += numbers[i] * cosines[i * k & (length - 1)];
    transformed[k] = transformed[(length - k) & (length - 1)] = sum;
  }
  return transformed;
}

/// Gives a filter's response to one sample, over a period as long as `iradon` pads a projection to. The ramp
/// is that of Kak and Slaney, "Principles of Computerized Tomographic Imaging", equation 3.61.
std::vector<double> response_of(ProjectionFilter filter, std::uint32_t size) {
  const auto diagonal = static_cast<std::size_t>(std::ceil(std::numbers::sqrt2 * size));
  const std::size_t length = std::max<std::size_t>(64, std::bit_ceil(2 * diagonal));
  std::vector<double> response(length);
  response[0] = 0.5;
  for (std::size_t i = 1; i < length / 2; i += 2)
    response[i] = response[length - i] = -2 / std::pow(pi * static_cast<double>(i), 2);
  if (filter == ProjectionFilter::ramp) return response;
  std::vector<double> spectrum = cosine_transform(response);
  for (std::size_t i = 0; i < length; ++i)
    spectrum[i] *= window_at(filter, i, length) / static_cast<double>(length);
  return cosine_transform(spectrum);
}

}  // namespace

ProjectionTaps::ProjectionTaps(const Projections& projections)
    : count(to_u32(round_up(projections.size + 4, 4))) {
  const std::int64_t size = projections.size;
  const std::int64_t first = static_cast<std::int64_t>(projections.axis) - size / 2 - 1;
  axis = projections.axis - static_cast<double>(first);
  const std::vector<double> response = response_of(projections.filter, projections.size);
  for (std::int64_t i = 0; i < count + size - 1; ++i)
    taps.push_back(static_cast<float>(response[std::abs(first + i - (size - 1)) % response.size()]));
  // Interpolation mixes two adjacent filtered samples, whose noise is correlated. This is the mean over the
  // places between them.
  double of_filter = 0;
  for (std::size_t i = 0; i < response.size(); ++i)
    of_filter += response[i] * (2 * response[i] + response[(i + 1) % response.size()]) / 3;
  for (const double weight : projections.weights) variance_gain += weight * weight * of_filter;
}

std::vector<float> reconstruct_slice(const Projections& projections, std::span<const double> map) {
  const ProjectionTaps filter(projections);
  const std::vector<double> sinogram = projections.sinogram(map);
  const std::size_t size = projections.size, angles = projections.angles.size();
  std::vector<double> filtered(angles * filter.count);
  parallel_for(angles, [&](std::size_t angle) {
    const std::span<double> samples(&filtered[angle * filter.count], filter.count);
    for (std::size_t j = 0; j < size; ++j) {
      const double measured = projections.weights[angle] * sinogram[angle * size + j];
      for (std::size_t k = 0; k < samples.size(); ++k) samples[k] += measured * filter.taps[k + size - 1 - j];
    }
  });
  std::vector<float> slice(size * size);
  const std::int64_t radius = projections.size / 2;
  parallel_for(size, [&](std::size_t row) {
    const std::int64_t y = static_cast<std::int64_t>(row) - radius;
    const auto reach = static_cast<std::int64_t>(std::sqrt(static_cast<double>(radius * radius - y * y)));
    const std::int64_t last = std::min<std::int64_t>(reach, projections.size - 1 - radius);
    std::vector<double> sums(size);
    for (std::size_t angle = 0; angle < angles; ++angle) {
      const double radians = projections.angles[angle] * pi / 180, cosine = std::cos(radians);
      const double of_row = filter.axis - static_cast<double>(y) * std::sin(radians);
      const double* samples = &filtered[angle * filter.count];
      for (std::int64_t x = -reach; x <= last; ++x) {
        const double place = of_row + static_cast<double>(x) * cosine;
        const auto k = static_cast<std::int64_t>(place);
        sums[x + radius] += samples[k] + (place - static_cast<double>(k)) * (samples[k + 1] - samples[k]);
      }
    }
    std::ranges::transform(sums, &slice[row * size], [](double sum) { return static_cast<float>(sum); });
  });
  return slice;
}

}  // namespace scatterd
