#include "daemon/stages/tomography/voxel_analysis.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/parallel.hpp"

namespace scatterd {
namespace {

/// A voxel is of the sample if it has this share of the brightest voxels' signal, and stands out from the
/// noise.
constexpr double least_share_of_sample = 0.05, least_sigmas = 4;
/// Streaks carry a trace of each phase across the slice. Below this share of its greatest amount, a phase's
/// cell or a peak's position is that of some other place.
constexpr double least_share_of_phase = 0.1;

/// Gives nearly the greatest of the finite numbers: a few are passed over, as they may be a streak's
/// crossing.
template <class T>
double high_among(std::vector<T> numbers) {
  std::erase_if(numbers, [](T number) { return !std::isfinite(number); });
  if (numbers.empty()) return 0;
  const auto high = numbers.begin() + std::min(std::ssize(numbers) - 1, 2 + std::ssize(numbers) / 500);
  std::ranges::nth_element(numbers, high, std::greater());
  return *high;
}

}  // namespace

std::vector<std::uint8_t> sample_voxels(const Projections& projections, const Sinogram& sinogram) {
  // What the air scatters would become a bright rim, so it is taken off. The dimmest rays have nothing else.
  std::vector<double> measured = projections.sinogram(sinogram.means()), map = sinogram.means();
  const auto air = measured.begin() + std::ssize(measured) / 25;
  std::ranges::nth_element(measured, air);
  for (double& number : map) number -= *air;
  const std::vector<float> slice = reconstruct_slice(projections, map);
  // Nothing scatters less than nothing, so the negative voxels show how large noise and streaks are.
  double squares = 0, negatives = 0;
  for (const double number : slice) {
    squares += number < 0 ? number * number : 0;
    negatives += number < 0 ? 1 : 0;
  }
  const double high = std::max(0.0, high_among(slice)), noise = std::sqrt(squares / std::max(negatives, 1.0));
  const double least = std::clamp(least_sigmas * noise, least_share_of_sample * high, high / 2);
  std::vector<std::uint8_t> inside(slice.size());
  std::ranges::transform(slice, inside.begin(), [&](float number) { return number > least ? 1 : 0; });
  return inside;
}

VoxelAnalysis::VoxelAnalysis(const SliceSetting& setting, Workspace& workspace, std::size_t voxels)
    : analyser_([&workspace](const Device&) -> Workspace& { return workspace; }),
      bins_(setting.axes().bins()) {
  // The sinogram is of curves that have lost their background already.
  Config config = *setting.config;
  const std::string name = config.tomography.value().integration;
  config.tomography.reset();
  for (IntegrationConfig& integration : config.integrations) {
    integration.background.reset();
    if (integration.name == name) integration_ = integration;
  }
  const Device& device = workspace.queue().device();
  rows_ = device.info().is_cpu() ? 16 * usable_cores() : 2048;
  rows_ = std::clamp<std::size_t>(48 * mebibyte / (bins_ * usual_arrays * sizeof(float)), 1,
                                  std::min(rows_, voxels));
  values_ = curve_values_of(config, integration_);
  if (values_.empty()) return;
  const ReductionInfo& description = *setting.description;
  analysis_ = make_analysis(config, description.patterns, description.wavelength, device, true);
  table_.emplace(config, PatternAxes{integration_, setting.axes().radial}, *analysis_, rows_);
  maps_.assign(values_.size(), std::vector(voxels, no_value));
}

void VoxelAnalysis::restart(std::vector<std::uint8_t> inside, const Sinogram& sinogram,
                            double variance_gain) {
  if (!table_) return;
  inside_ = std::move(inside);
  due_ = std::ranges::count(inside_, 1);
  for (std::vector<double>& map : maps_) {
    for (std::size_t voxel = 0; voxel < map.size(); ++voxel)
      map[voxel] = inside_[voxel] != 0 ? map[voxel] : no_value;
  }
  // Every ray adds its noise to every voxel that it crosses, so all voxels have much the same errors.
  std::map<std::string_view, std::vector<float>> arrays;
  for (std::size_t bin = 0; bin < bins_; ++bin) {
    const Sinogram::Noise noise = sinogram.noise(bin);
    arrays["count"].push_back(sinogram.has_bin(bin) ? 1 : 0);
    arrays["sigma"].push_back(static_cast<float>(std::sqrt(variance_gain * noise.variance)));
    arrays["sum_signal"].push_back(static_cast<float>(noise.sum_signal));
    arrays["sum_variance"].push_back(static_cast<float>(noise.sum_variance));
  }
  for (const auto& [name, numbers] : arrays) {
    for (std::size_t row = 0; row < rows_; ++row)
      std::ranges::copy(numbers, table_->array(name, row).begin());
  }
}

void VoxelAnalysis::advance(std::span<const float> slices) {
  if (!table_ || due_ == 0) return;
  std::vector<std::size_t> voxels;
  std::vector<float*> patterns;
  for (; voxels.size() < std::min(due_, rows_); next_ = (next_ + 1) % inside_.size()) {
    if (inside_[next_] == 0) continue;
    patterns.push_back(table_->array("intensity", voxels.size()).data());
    voxels.push_back(next_);
  }
  // Adjacent voxels share the lines of the cache that they are read from.
  constexpr std::size_t run = 64;
  parallel_for(divide_up(voxels.size(), run), [&](std::size_t index) {
    for (std::size_t bin = 0; bin < bins_; ++bin) {
      for (std::size_t row = index * run; row < std::min(voxels.size(), (index + 1) * run); ++row)
        patterns[row][bin] = slices[bin * inside_.size() + voxels[row]];
    }
  });
  analyser_.analyse(*analysis_, *table_);
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const ColumnView cells = table_->groups().back().column(values_[i].name);
    for (std::size_t row = 0; row < voxels.size(); ++row) maps_[i][voxels[row]] = cells.number(row);
  }
  due_ -= voxels.size();
}

std::vector<std::vector<double>> VoxelAnalysis::maps_without_ghosts() const {
  std::vector<std::vector<double>> maps = maps_;
  const auto index_of = [&](const std::string& name) {
    return static_cast<std::size_t>(std::ranges::find(values_, name, &Column::name) - values_.begin());
  };
  const auto blank_where_weak = [&](const std::string& name, const char* strength,
                                    std::initializer_list<const char*> suffixes) {
    const std::vector<double>& strengths = maps_.at(index_of(name + strength));
    const double least = least_share_of_phase * high_among(strengths);
    for (const char* suffix : suffixes) {
      for (const std::size_t index : {index_of(name + suffix), index_of(name + suffix + "_error")}) {
        for (std::size_t voxel = 0; index < maps.size() && voxel < strengths.size(); ++voxel) {
          if (!(strengths[voxel] >= least)) maps[index][voxel] = no_value;
        }
      }
    }
  };
  for (const WindowConfig& window : integration_.windows)
    blank_where_weak(window.name, "", {"_centroid", "_width"});
  for (const FitConfig& fit : integration_.fits) {
    blank_where_weak(fit.name, fit.model == FitModel::guinier ? "_i0" : "_area",
                     {"_center", "_fwhm", "_eta", "_rg"});
  }
  for (const PhaseConfig& phase : integration_.phases)
    blank_where_weak(phase.name, "_amount", {"_volume", "_a", "_b", "_c", "_alpha", "_beta", "_gamma"});
  return maps;
}

void VoxelAnalysis::add_maps(DerivedResult& result, const std::vector<std::uint64_t>& shape) const {
  std::vector<std::vector<double>> maps = maps_without_ghosts();
  for (std::size_t i = 0; i < maps.size(); ++i)
    result.add("values/" + values_[i].name, std::move(maps[i]), shape);
}

}  // namespace scatterd
