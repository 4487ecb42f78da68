#include "daemon/stages/tomography/back_projector.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "daemon/base/parallel.hpp"

namespace scatterd {
namespace {

/// kernels/tomography/back_projection.cl explains these two.
constexpr std::size_t block_bins = 16, tile_side = 16;
/// A buffer holds as many blocks as fit this.
constexpr std::size_t usual_buffer_bytes = 32 * mebibyte;
/// More threads than this do not copy faster.
constexpr std::size_t most_copiers = 8;

/// Gives the bytes that one bin takes in any of the buffers, at most.
std::size_t bin_bytes(std::size_t size, std::size_t angles) {
  return (size + 8) * std::max(size, angles) * sizeof(float);
}

/// An odd number of blocks keeps a projection's samples from falling into few sets of a CPU's cache.
std::size_t bins_at_once(std::size_t size, std::size_t angles, std::size_t bins) {
  const std::size_t fitting = usual_buffer_bytes / (block_bins * bin_bytes(size, angles));
  return block_bins * std::min(fitting | 1U, divide_up(bins, block_bins));
}

/// Writes the bins from `first` on of each of a projection's samples, `width` numbers apart.
void gather(std::span<const Projections::Sample> samples, const Sinogram& sinogram, std::size_t first,
            std::size_t width, float* to) {
  const std::size_t count = std::min(width, sinogram.bins() - first);
  for (const auto& [cell, next_cell, share] : samples) {
    const float *own = sinogram.curve(cell) + first, *next = sinogram.curve(next_cell) + first;
    std::copy_n(own, count, to);
    for (std::size_t bin = 0; share != 0 && bin < count; ++bin) to[bin] += share * (next[bin] - own[bin]);
    std::fill(to + count, to + width, 0.F);
    to += width;
  }
}

}  // namespace

cl::Program build_back_projection(const Device& device) {
  return device.build(kernel_files({"common", "tomography/back_projection"}),
                      build_options(device.tuning(), device.info()));
}

StageMemory BackProjector::memory(std::size_t size, std::size_t angles, std::size_t bins) {
  const std::size_t largest = bins_at_once(size, angles, bins) * bin_bytes(size, angles);
  return {.shared = 3 * largest, .largest = largest};
}

void BackProjector::reconstruct(const Projections& projections, const Sinogram& sinogram,
                                std::span<float> slices, const std::stop_token& stop) {
  const Device& device = queue_.device();
  const std::size_t size = projections.size, angles = projections.angles.size(), voxels = size * size;
  // The buffers are made for all angles of the scan, so that they do not grow with each line.
  const std::size_t all_angles = sinogram.means().size() / size;
  const std::size_t most = bins_at_once(size, all_angles, sinogram.bins());
  const std::size_t bytes = memory(size, all_angles, sinogram.bins()).largest;
  staged_.reserve(device, bytes);
  for (Buffer* buffer : {&measured_, &filtered_, &slices_}) buffer->reserve(device, bytes);

  const ProjectionTaps filter(projections);
  std::vector<float> directions;
  for (std::size_t angle = 0; angle < angles; ++angle) {
    const double radians = projections.angles[angle] * std::numbers::pi / 180;
    for (const double number : {std::cos(radians), std::sin(radians), projections.weights[angle], 0.0})
      directions.push_back(static_cast<float>(number));
  }
  taps_.reserve(device, filter.taps.size() * sizeof(float));
  directions_.reserve(device, all_angles * 4 * sizeof(float));
  queue_.upload("upload_filter", filter.taps.data(), filter.taps.size() * sizeof(float), taps_);
  queue_.upload("upload_filter", directions.data(), directions.size() * sizeof(float), directions_);
  queue_.wait();

  auto* const staged = staged_.data<float>();
  const std::size_t copiers = std::min(usable_cores(), most_copiers), tiles = divide_up(size, tile_side);
  for (std::size_t first = 0; first < sinogram.bins() && !stop.stop_requested(); first += most) {
    const std::size_t count = std::min(most, sinogram.bins() - first);
    const std::size_t blocks = divide_up(count, block_bins), width = blocks * block_bins;
    parallel_for(
        angles,
        [&](std::size_t angle) {
          gather(std::span(projections.samples).subspan(angle * size, size), sinogram, first, width,
                 staged + angle * size * width);
        },
        copiers);
    queue_.upload("upload_sinogram", staged, angles * size * width * sizeof(float), measured_);
    queue_.run_from(program_, "filter_projections", {angles, blocks}, measured_, taps_, directions_,
                    to_u32(size), filter.count, filtered_);
    queue_.run_from(program_, "back_project", {tiles * tiles, blocks}, filtered_, directions_, to_u32(angles),
                    to_u32(size), filter.count, static_cast<float>(filter.axis), slices_);
    queue_.download("download_slices", slices_, 0, count * voxels * sizeof(float), staged);
    queue_.wait();
    parallel_for(
        count,
        [&](std::size_t bin) { std::copy_n(staged + bin * voxels, voxels, &slices[(first + bin) * voxels]); },
        copiers);
  }
}

}  // namespace scatterd
