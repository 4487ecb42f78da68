#include "daemon/stages/tomography/reconstruction.hpp"

#include <algorithm>
#include <numeric>

#include "daemon/base/parallel.hpp"
#include "daemon/stages/tomography/tomography_axes.hpp"

namespace scatterd {
namespace {

/// One set of slices is being made, one is on its way to the sinks, and the page holds one.
constexpr std::size_t sets_of_slices = 3;
/// For a message, adjacent bins are averaged until the slices fit this.
constexpr std::size_t most_published_bytes = 16 * mebibyte;

void append(DerivedResult& result, const DerivedResult& more) {
  result.arrays.insert(result.arrays.end(), more.arrays.begin(), more.arrays.end());
  result.memory.insert(result.memory.end(), more.memory.begin(), more.memory.end());
}

/// Adds one slice to another. The compiler turns runs of a fixed length into vectors.
void add_scaled(const float* __restrict from, float factor, std::size_t count, float* __restrict to) {
  constexpr std::size_t run = 8;
  std::size_t first = 0;
  for (; first + run <= count; first += run) {
    for (std::size_t i = 0; i < run; ++i) to[first + i] += factor * from[first + i];
  }
  for (; first < count; ++first) to[first] += factor * from[first];
}

}  // namespace

double reconstruction_bytes(const Config& config, std::size_t bins) {
  const TomographyAxes axes(config);
  const std::size_t size = axes.translation.size(), angles = axes.rotation.size();
  const auto cells = static_cast<double>(size * angles), voxels = static_cast<double>(size * size);
  const auto curve_bytes = static_cast<double>(bins * sizeof(float));
  const auto map_bytes = static_cast<double>((config.value_names().size() + 2) * sizeof(double));
  const StageMemory buffers = BackProjector::memory(size, angles, bins);
  // A cell has its curve, and a few numbers while the projections are planned.
  return cells * (curve_bytes + 64) +
         voxels * (sets_of_slices * curve_bytes + (sets_of_slices + 1) * map_bytes) +
         static_cast<double>(buffers.shared + buffers.largest) +
         std::min<double>(voxels * curve_bytes, most_published_bytes) * 2;
}

Reconstruction::Reconstruction(std::uint64_t scan, const Device& device)
    : scan_(scan), workspace_(device, profile_), projector_(workspace_.queue()) {
  for (std::size_t i = 0; i < sets_of_slices; ++i) spare_.add(std::make_unique<Slices>());
}

void Reconstruction::update(const SinogramState& state, const SliceSetting& setting,
                            const std::stop_token& stop) {
  const Sinogram& sinogram = state.sinogram;
  const Projections projections(*setting.config, sinogram.means(), state.angles);
  slices_.reset();
  if (projections.angles.empty()) return;
  const std::size_t size = projections.size, voxels = size * size;
  std::shared_ptr<Slices> slices = spare_.available() > 0 ? spare_.borrow() : std::make_shared<Slices>();
  slices->resize(sinogram.bins() * voxels);
  projector_.reconstruct(projections, sinogram, *slices, stop);
  if (stop.stop_requested()) return;
  for (std::size_t bin = 0; bin < sinogram.bins(); ++bin) {
    if (!sinogram.has_bin(bin)) std::fill_n(&(*slices)[bin * voxels], voxels, 0.F);
  }
  if (!voxels_ || setting.config != setting_.config ||
      setting.description->wavelength != setting_.description->wavelength)
    voxels_.emplace(setting, workspace_, voxels);
  setting_ = setting;
  slices_ = std::move(slices);
  std::vector<std::uint8_t> inside = sample_voxels(projections, sinogram);
  voxels_->restart(inside, sinogram, ProjectionTaps(projections).variance_gain);

  shared_ = {.integration = setting.axes().config.name, .unit = setting.axes().unit()};
  shared_.add("scan", std::vector{scan_});
  shared_.add("projections", std::vector<std::uint64_t>{projections.angles.size()});
  shared_.add("center", std::vector{projections.center()});
  std::vector<double> x, y;
  for (std::int64_t i = -static_cast<std::int64_t>(size / 2); x.size() < size; ++i) {
    x.push_back(static_cast<double>(i) * projections.step);
    y.push_back(static_cast<double>(-i) * projections.step);
  }
  shared_.add("x", std::move(x));
  shared_.add("y", std::move(y));
  shared_.add("inside", std::move(inside), {size, size});
  summarize(sinogram);
}

/// Averages adjacent bins for the message, and all bins for `total`.
void Reconstruction::summarize(const Sinogram& sinogram) {
  const std::size_t bins = sinogram.bins(), voxels = slices_->size() / bins;
  const std::vector<std::uint64_t> shape = shared_.arrays.back().form.shape;
  const std::size_t joined =
      divide_up(bins, std::max<std::size_t>(1, most_published_bytes / (voxels * sizeof(float))));
  const std::size_t groups = divide_up(bins, joined);
  const auto bins_of = [&](std::size_t group) { return std::min(joined, bins - group * joined); };
  std::vector<float> means(groups * voxels), total(voxels);
  std::vector<double> radial(groups);
  parallel_for(groups, [&](std::size_t group) {
    const auto count = static_cast<float>(bins_of(group));
    for (std::size_t bin = group * joined; bin < group * joined + bins_of(group); ++bin) {
      add_scaled(&(*slices_)[bin * voxels], 1 / count, voxels, &means[group * voxels]);
      radial[group] += setting_.axes().radial[bin] / count;
    }
  });
  for (std::size_t group = 0; group < groups; ++group) {
    add_scaled(&means[group * voxels], static_cast<float>(bins_of(group)) / static_cast<float>(bins), voxels,
               total.data());
  }
  shared_.add("total", std::move(total), shape);
  published_ = {};
  published_.add("slices", std::move(means), {groups, shape[0], shape[1]});
  published_.add("radial", std::move(radial));
}

std::vector<DerivedResult> Reconstruction::results(bool is_final) const {
  if (!has_slices()) return {};
  const std::vector<std::uint64_t> shape = shared_.arrays.back().form.shape;
  DerivedResult whole = shared_;
  whole.add("is_final", std::vector<std::uint64_t>{is_final ? 1U : 0U});
  voxels_.value().add_maps(whole, shape);
  DerivedResult message = whole;
  message.topic = Topic::slices;
  append(message, published_);
  whole.group = is_final ? "tomography" : "";
  whole.add("radial", setting_.axes().radial);
  whole.arrays.push_back({{"slices", "float32", {setting_.axes().bins(), shape[0], shape[1]}},
                          bytes_of(std::span<const float>(*slices_))});
  whole.memory.push_back(slices_);
  return {std::move(whole), std::move(message)};
}

}  // namespace scatterd
