#include "daemon/series/joining/part.hpp"

#include <cmath>

#include "daemon/pipeline/planned_reduction.hpp"

namespace scatterd {
namespace {

/// The arrays of DetectorPart::sums. Only an integration that `needs_statistics` has the last.
enum Sum : std::uint8_t { signal, variance, normalization, count, normalization2 };
constexpr std::array sum_names{"sum_signal", "sum_variance", "sum_normalization", "count",
                               "sum_normalization2"};

std::size_t sums_of(const GroupResults& pattern) {
  return pattern.group->find(sum_names.back()) != nullptr ? sum_names.size() : sum_names.size() - 1;
}

}  // namespace

DetectorPart::DetectorPart(const SeriesResults& results, const ReducedFrame& given,
                           const std::string& integration)
    : result(given) {
  result.frame.data = {};
  if (result.state != FrameState::done) return;
  description = results.description;
  const GroupResults& pattern = *results.find(integration);
  sums.reserve(sums_of(pattern) * axes(integration).bins());
  for (const char* name : std::span(sum_names).first(sums_of(pattern))) {
    const std::span<const float> cell = pattern.column(name).cell<float>(result.row);
    sums.insert(sums.end(), cell.begin(), cell.end());
  }
}

std::size_t DetectorPart::bytes() const {
  constexpr std::size_t overhead = 128;  // What a map and malloc add.
  return sizeof(DetectorPart) + overhead + sums.size() * sizeof(float) +
         result.frame.values.size() * sizeof(double) + result.frame.source.size() + result.frame.error.size();
}

const PatternAxes& DetectorPart::axes(const std::string& integration) const {
  return *std::ranges::find_if(description->patterns,
                               [&](const PatternAxes& one) { return one.config.name == integration; });
}

bool has_same_sums(const IntegrationConfig& one, const IntegrationConfig& other) {
  return one.binning == other.binning && one.errors == other.errors &&
         one.poisson_floor == other.poisson_floor && arrays_of(one) == arrays_of(other);
}

void add_parts(std::span<const DetectorPart* const> parts, const IntegrationConfig& config,
               const GroupResults& pattern, std::size_t row) {
  const auto cell = [&](const char* name) {
    return const_cast<float*>(pattern.column(name).cell<float>(row).data());
  };
  const std::size_t arrays = sums_of(pattern), bins = parts.front()->sums.size() / arrays;
  std::vector<double> sums(arrays * bins);
  bool has_bad_monitor = false;
  for (const DetectorPart* part : parts) {
    // Solid angles that are relative to each detector's own normal incidence cannot be added.
    const double steradians = static_cast<const PlannedReduction&>(*part->description).steradians;
    const std::array<double, sum_names.size()> factors{1, 1, steradians, 1, steradians * steradians};
    for (std::size_t array = 0; array < arrays; ++array) {
      const double factor = factors.at(array);
      for (std::size_t i = array * bins; i < (array + 1) * bins; ++i) sums[i] += factor * part->sums[i];
    }
    has_bad_monitor |= part->result.bad_monitor;
  }
  for (std::size_t array = 0; array < arrays; ++array)
    std::copy_n(&sums[array * bins], bins, cell(sum_names.at(array)));

  const bool has_errors = config.errors != ErrorModel::none;
  float *intensity = cell("intensity"), *sigma = cell("sigma"),
        *deviation = arrays > normalization2 ? cell("std") : nullptr;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const auto sum = [&](Sum array) { return sums[array * bins + bin]; };
    const bool is_empty = sum(count) == 0 || (sum(normalization) == 0 && !has_bad_monitor);
    const auto or_none = [&](double number) {
      return static_cast<float>(is_empty ? config.empty : has_bad_monitor ? no_value : number);
    };
    intensity[bin] = or_none(sum(signal) / sum(normalization));
    sigma[bin] = has_errors ? or_none(std::sqrt(sum(variance)) / std::abs(sum(normalization))) : 0;
    if (deviation != nullptr)
      deviation[bin] = has_errors ? or_none(std::sqrt(sum(variance) / sum(normalization2))) : 0;
  }
}

}  // namespace scatterd
