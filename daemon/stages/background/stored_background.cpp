#include "daemon/stages/background/stored_background.hpp"

#include <fnmatch.h>

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stored_axes.hpp"
#include "daemon/stages/background/factors.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The sums of some frames in a file.
struct StoredSums {
  CurvePool::Arrays arrays;
  std::vector<std::uint64_t> rows;
};

std::string path_of(const PatternAxes& axes, const char* group, CurvePool::Array array) {
  return fmt::format("{}/{}/{}", axes.config.name, group, pattern_arrays.at(array).stored);
}

/// Adds the rows of a group, without those that have no numbers, such as the frames with a bad monitor.
StoredSums sum_rows(hid_t file, const PatternAxes& axes, const char* group,
                    const std::vector<FrameState>& states) {
  std::vector<CurvePool::Array> arrays{CurvePool::normalization, CurvePool::signal};
  if (axes.config.errors != ErrorModel::none) arrays.push_back(CurvePool::variance);
  StoredSums sums;
  sums.arrays.fill(std::vector<double>(axes.bins()));
  for (const CurvePool::Array array : arrays) {
    if (!h5in::has_dataset(file, "/entry/" + path_of(axes, group, array)))
      throw InputError("it has no series average, and no {} of its frames", pattern_arrays.at(array).stored);
  }
  for (std::uint64_t row = 0; row < states.size(); ++row) {
    if (states[row] != FrameState::done) continue;
    for (const CurvePool::Array array : arrays) {
      const std::vector<double> numbers =
          entry_rows<double>(file, path_of(axes, group, array), row, 1, axes.bins());
      if (array == arrays.front() && std::ranges::none_of(numbers, [](double number) { return number > 0; }))
        break;
      if (array == arrays.front()) sums.rows.push_back(row);
      std::ranges::transform(sums.arrays.at(array), numbers, sums.arrays.at(array).begin(), std::plus());
    }
  }
  return sums;
}

/// Gives the mean of a value over some rows, weighted by their monitors.
double mean_value(hid_t file, const std::string& name, const std::vector<std::uint64_t>& rows) {
  if (!h5in::has_dataset(file, "/entry/values/" + name)) return no_value;
  const std::vector<double> values = entry_numbers<double>(file, "values/" + name),
                            monitors = entry_numbers<double>(file, "values/monitor");
  double sum = 0, weights = 0;
  for (const std::uint64_t row : rows) {
    if (row >= std::min(values.size(), monitors.size())) return no_value;
    const double weight = std::isnan(monitors[row]) ? 1 : monitors[row];
    sum += weight * values[row];
    weights += weight;
  }
  return sum / weights;
}

StoredBackground read_from(hid_t file, const std::string& source, const Config& config,
                           const IntegrationConfig& integration) {
  const PatternAxes axes = stored_axes(file, integration.name);
  if (axes.config.errors == ErrorModel::none && integration.errors != ErrorModel::none)
    log_warning("the background {} has no errors, so those of the difference are the sample's alone", source);
  if (entry_text(file, "ledger/reason").empty()) throw InputError("its series has not closed");
  const std::string average = integration.name + "/series_average/";
  const std::vector<std::uint64_t> averaged = h5in::has_dataset(file, "/entry/" + average + "frames")
                                                  ? entry_numbers<std::uint64_t>(file, average + "frames", 1)
                                                  : std::vector<std::uint64_t>();
  const std::vector<FrameState> states = read_states(file);
  StoredSums sums = averaged.empty() ? sum_rows(file, axes, "data", states)
                                     : sum_rows(file, axes, "series_average", {FrameState::done});
  if (sums.rows.empty()) throw InputError("it has no frame with intensities");
  const std::uint64_t frames = averaged.empty() ? sums.rows.size() : averaged[0];
  const double transmission =
      Factors(config, integration.background.value()).background_transmission([&](std::size_t index) {
        const std::string& name = config.values.at(index);
        if (averaged.empty()) return mean_value(file, name, sums.rows);
        if (h5in::has_dataset(file, "/entry/" + average + "values/" + name))
          return entry_rows<double>(file, average + "values/" + name, 0, 1)[0];
        std::vector<std::uint64_t> done;
        for (std::uint64_t row = 0; row < states.size(); ++row) {
          if (states[row] == FrameState::done) done.push_back(row);
        }
        return mean_value(file, name, done);
      });
  if (std::isnan(transmission))
    throw InputError("its frames lack the value that gives their transmission; set background_transmission");
  return background_of(source, axes, sums.arrays, frames, transmission);
}

}  // namespace

void StoredBackground::pool_with(const StoredBackground& other) {
  if (const std::string difference = axes_difference(other.axes, axes); !difference.empty())
    throw InputError("the background {} is on another axis than {}: {}", other.source, source, difference);
  const double theirs = other.frames / (frames + other.frames), mine = 1 - theirs;
  for (std::size_t bin = 0; bin < intensity.size(); ++bin) {
    intensity[bin] = mine * intensity[bin] + theirs * other.intensity[bin];
    variance[bin] = mine * mine * variance[bin] + theirs * theirs * other.variance[bin];
  }
  frames += other.frames;
  source += " and " + other.source;
}

StoredBackground background_of(std::string source, const PatternAxes& axes, const CurvePool::Arrays& sums,
                               std::uint64_t frames, double transmission) {
  StoredBackground background{
      .source = std::move(source), .axes = axes, .frames = static_cast<double>(frames)};
  for (std::size_t bin = 0; bin < axes.bins(); ++bin) {
    const double normalization = sums[CurvePool::normalization][bin],
                 divisor = normalization == 0 ? no_value : normalization * transmission;
    background.intensity.push_back(sums[CurvePool::signal][bin] / divisor);
    background.variance.push_back(
        axes.config.errors == ErrorModel::none ? 0 : sums[CurvePool::variance][bin] / (divisor * divisor));
  }
  return background;
}

StoredBackground read_background(const std::filesystem::path& path, const Config& config,
                                 const IntegrationConfig& integration) {
  const auto lock = h5::lock();
  try {
    return read_from(open_result(path), path.string(), config, integration);
  } catch (const std::runtime_error& error) {
    const std::string cause = error.what();
    throw InputError("the background of {}: {}{}", quoted_text(integration.name),
                     cause.starts_with(path.string()) ? "" : path.string() + ": ", cause);
  }
}

bool is_background_series(const BackgroundConfig& background, const std::string& series) {
  return !background.series.empty() && fnmatch(background.series.c_str(), series.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace scatterd
