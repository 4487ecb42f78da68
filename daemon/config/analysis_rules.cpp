#include "daemon/config/analysis_rules.hpp"

#include <algorithm>
#include <cmath>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

void check_range(const std::optional<std::array<double, 2>>& range, const std::string& place) {
  if (range && !((*range)[0] < (*range)[1])) throw InputError("{} must go from low to high", place);
}

void check_parameter(const ParameterConfig& parameter, std::array<double, 2> allowed,
                     const std::string& place, std::string_view words) {
  for (const std::optional<double>& number : {parameter.fixed, parameter.min, parameter.max}) {
    if (number && !(*number >= allowed[0] && *number <= allowed[1]))
      throw InputError("{} must be {}, not {}", place, words, *number);
  }
  if (parameter.min && parameter.max && *parameter.min > *parameter.max)
    throw InputError("{0}.min must not be above {0}.max", place);
}

void check_fit(const FitConfig& fit, const std::string& place) {
  check_range(fit.range, place + ".range");
  const auto is_set = [](const ParameterConfig& parameter) { return parameter != ParameterConfig(); };
  if (fit.model == FitModel::guinier) {
    if (std::ranges::any_of(std::array{fit.center, fit.fwhm, fit.area, fit.eta}, is_set))
      throw InputError("{}: center, fwhm, area and eta are for a peak, not for guinier", place);
    return;
  }
  if (!fit.range) throw InputError("{} needs the key \"range\"", place);
  if (fit.model != FitModel::pseudo_voigt && is_set(fit.eta))
    throw InputError("{}.eta is only for the model pseudo_voigt", place);
  check_parameter(fit.center, *fit.range, place + ".center", "within the fit's range");
  check_parameter(fit.fwhm, {1e-30, HUGE_VAL}, place + ".fwhm", "above 0");
  check_parameter(fit.area, {-HUGE_VAL, HUGE_VAL}, place + ".area", "a number");
  check_parameter(fit.eta, {0, 1}, place + ".eta", "from 0 to 1");
}

void check_background(const Config& config, const BackgroundConfig& background, const std::string& place) {
  for (const auto& [key, factor] :
       {std::pair("transmission", &background.transmission), std::pair("thickness", &background.thickness)}) {
    const auto* name = std::get_if<std::string>(factor);
    if (name != nullptr && std::ranges::count(config.values, *name) == 0)
      throw InputError("{}.{} names {}, which is not in \"values\"", place, key, quoted_text(*name));
  }
  if (!background.series.empty() && !config.shard.empty())
    throw InputError("{}.series cannot be split by frame among shards; give a file", place);
}

}  // namespace

void check_analysis_rules(const Config& config, const IntegrationConfig& integration,
                          const std::string& place) {
  for (std::size_t i = 0; i < integration.fits.size(); ++i)
    check_fit(integration.fits[i], fmt::format("{}.fits[{}]", place, i));
  if (!integration.phases.empty() && integration.binning.azimuth_bins > 0)
    throw InputError("{}.phases are for a curve, not a cake", place);
  if (integration.phase_range && integration.phases.empty())
    throw InputError("{0}.phase_range needs {0}.phases", place);
  check_range(integration.phase_range, place + ".phase_range");
  if (integration.background) check_background(config, *integration.background, place + ".background");
  if (const std::optional<RejectConfig> reject = integration.averages().reject) {
    check_range(reject->range, place + ".average.reject.range");
    if (reject->test == SimilarityTest::chi2 && integration.errors == ErrorModel::none)
      throw InputError("{}.average.reject.test is chi2, which needs an error model other than none", place);
  }
}

}  // namespace scatterd
