#include "daemon/stages/curve_batch.hpp"

#include "daemon/calibration/geometry/units.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

std::vector<double> CurveInputs::radial_in(std::string_view unit, std::string_view user) const {
  std::vector<double> radial = axes.radial;
  try {
    if (axes.unit() != unit) convert_unit(radial, axes.unit(), unit, wavelength);
  } catch (const InputError& error) {
    throw InputError("{} needs an axis of q: {}", user, error.what());
  }
  return radial;
}

std::array<std::uint32_t, 2> CurveInputs::bins_in(const std::optional<std::array<double, 2>>& range) const {
  const std::vector<double>& radial = axes.radial;
  const auto is_inside = [&](double x) { return !range || (x >= (*range)[0] && x <= (*range)[1]); };
  const auto first = std::ranges::find_if(radial, is_inside),
             last = std::find_if_not(first, radial.end(), is_inside);
  return {to_u32(first - radial.begin()), to_u32(last - radial.begin())};
}

CurvesOnDevice CurveBatch::measured(const IntegrationConfig& integration) const {
  const ColumnPlace intensity = place(integration.name, "intensity");
  const ColumnGroup& group = *group_in(groups, integration.name).group;
  const auto first = [&](const char* column) { return place(integration.name, column).first<float>(); };
  return {intensity.buffer,
          intensity.buffer,
          {intensity.step<float>(), intensity.first<float>(), first("sigma"), intensity.step<float>(),
           first("count"), first("sum_signal"), first("sum_variance"),
           to_u32(group.columns.front().shape.back()), integration.errors != ErrorModel::none,
           integration.errors == ErrorModel::poisson && integration.binning.split != Split::no}};
}

CurvesOnDevice CurveBatch::curves(const IntegrationConfig& integration) const {
  const CurvesOnDevice own = measured(integration);
  if (!integration.background) return own;
  const std::string group = subtracted_group(integration.name);
  const ColumnPlace intensity = place(group, "intensity");
  CurveLayout layout = own.layout;
  layout.values_step = intensity.step<float>();
  layout.intensity = intensity.first<float>();
  layout.sigma = place(group, "sigma").first<float>();
  return {intensity.buffer, own.sums, layout};
}

cl::Program build_for_curves(const Device& device, const std::string& source, const std::string& options) {
  return device.build(kernel_files({"common", "curves"}) + source,
                      build_options(device.tuning(), device.info()) + " " + options);
}

}  // namespace scatterd
