// Fits peaks and Guinier's law to each curve. A curve's results are values of its frame. Those of a cake's
// sectors are columns with the same names, in the group NAME_fits.
#include <algorithm>

#include "daemon/config/second_axis.hpp"
#include "daemon/stages/fit/fit_values.hpp"
#include "daemon/stages/fit/peak_clusters.hpp"
#include "daemon/stages/route.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

std::vector<Column> numbers_of(const IntegrationConfig& integration) {
  std::vector<Column> numbers;
  for (const FitConfig& fit : integration.fits)
    std::ranges::move(values_of_fit(fit, integration), std::back_inserter(numbers));
  return numbers;
}

struct GuinierPlan {
  cl_uint first, last, place;
  double max_qrg;
};

struct FitPlan {
  PatternAxes axes;
  PeakClusters clusters;
  std::vector<GuinierPlan> guiniers;
  std::vector<double> q;

  cl_uint sectors() const { return to_u32(std::max<std::size_t>(1, axes.azimuthal.size())); }
};

class FitStage final : public Stage {
 public:
  FitStage(const Device& device, FitPlan plan)
      : plan_(std::move(plan)),
        first_column_(numbers_of(plan_.axes.config).front().name),
        radial_(device, plan_.axes.radial) {
    for (const auto& [size, peaks] : plan_.clusters) {
      const std::string options =
          fmt::format("-DPEAKS={} -DPARAMETERS={} -DSPACE=__private", size, 4 * size + 2);
      clusters_.push_back(
          {build_for_curves(device, kernel_files({"fit/least_squares", "fit/peaks"}), options),
           Buffer(device, peaks), peaks.size() / size});
    }
    if (plan_.guiniers.empty()) return;
    guinier_ = build_for_curves(device, kernel_files({"fit/guinier"}));
    q_ = Buffer(device, plan_.q);
  }

  std::vector<ColumnGroup> columns(Dtype /*sent*/) const override {
    const PatternAxes& axes = plan_.axes;
    if (axes.azimuthal.empty()) return {};
    ColumnGroup group{.name = group_name(),
                      .columns = numbers_of(axes.config),
                      .axes = {{second_name(axes.config.binning), second_label(axes.config.binning).units,
                                std::make_shared<std::vector<double>>(axes.azimuthal)}}};
    for (Column& column : group.columns) column.shape = {plan_.sectors()};
    return {group};
  }

  void analyse(const CurveBatch& batch) const override {
    const auto [values, sums, layout] = batch.curves(plan_.axes.config);
    const ColumnPlace numbers = batch.place(group_name(), first_column_);
    const cl_uint sectors = plan_.sectors(), first = numbers.first<double>(), step = numbers.step<double>();
    const std::size_t groups =
        divide_up(std::size_t{batch.count} * sectors, batch.queue().device().tuning().map_lanes);
    for (const auto& [program, peaks, count] : clusters_)
      batch.queue().run_from(program, "fit_peaks", {groups, count}, values, sums, layout, batch.count,
                             sectors, radial_, peaks, numbers.buffer, first, step);
    for (const GuinierPlan& fit : plan_.guiniers) {
      batch.queue().run_from(guinier_, "fit_guinier", {groups}, values, sums, layout, batch.count, sectors,
                             q_, fit.first, fit.last, fit.max_qrg, numbers.buffer, first + fit.place, step);
    }
  }

 private:
  /// The clusters of one size. The kernel is compiled for that size.
  struct Clusters {
    cl::Program program;
    Buffer peaks;
    std::size_t count;
  };

  std::string group_name() const {
    return plan_.axes.azimuthal.empty() ? std::string(values_group) : plan_.axes.config.name + "_fits";
  }

  FitPlan plan_;
  std::string first_column_;
  Buffer radial_, q_;
  std::vector<Clusters> clusters_;
  cl::Program guinier_;
};

StageMaker analyse(const CurveInputs& inputs) {
  const IntegrationConfig& integration = inputs.integration();
  if (integration.fits.empty()) return nullptr;
  FitPlan plan{inputs.axes};
  std::vector<cl_uint> places{0};
  for (const FitConfig& fit : integration.fits) {
    if (fit.model == FitModel::guinier) {
      const std::string user = "the fit " + quoted_text(fit.name);
      plan.q = inputs.radial_in(guinier_unit(integration), user);
      if (!std::ranges::is_sorted(plan.q)) throw InputError("{} needs an axis on which q rises", user);
      const auto [first, last] = inputs.bins_in(fit.range);
      if (last - first < 5)
        throw InputError("{} needs at least 5 bins in its range, and has {}", user, last - first);
      plan.guiniers.push_back({first, last, places.back(), fit.max_qrg});
    }
    places.push_back(places.back() + to_u32(values_of_fit(fit, integration).size()) * plan.sectors());
  }
  plan.clusters = cluster_peaks(inputs, places);
  return [plan](const Device& device) { return std::make_unique<FitStage>(device, plan); };
}

std::vector<Column> values(const Config& /*config*/, const IntegrationConfig& integration) {
  return second_bins(integration.binning) == 0 ? numbers_of(integration) : std::vector<Column>();
}

bool is_wanted(const Config& config) {
  return std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return !one.fits.empty(); });
}

}  // namespace

constinit const StageType fit_stage{
    .name = "fit", .is_wanted = is_wanted, .needs = curves, .curve_values = values, .analyse = analyse};

}  // namespace scatterd
