#include "daemon/stages/fit/fit_values.hpp"

#include "daemon/stages/stage.hpp"

namespace scatterd {
namespace {

std::vector<Column> peak_values(const FitConfig& fit, const std::string& units) {
  FitValues values(fit.name);
  values.add("background").add("slope").add_with_error("center", units).add_with_error("fwhm", units);
  values.add_with_error("area").add_with_error("height");
  if (fit.model == FitModel::pseudo_voigt) values.add_with_error("eta");
  return values.columns;
}

std::vector<Column> guinier_values(const FitConfig& fit, const std::string& q_units) {
  FitValues values(fit.name);
  values.add_with_error("rg", q_units.substr(q_units.find('/') + 1))
      .add_with_error("i0")
      .add("q_min", q_units)
      .add("q_max", q_units);
  return values.columns;
}

}  // namespace

FitValues::FitValues(std::string name) : name_(std::move(name)) {
  add("state").add("chi2");
}

FitValues& FitValues::add(const std::string& suffix, const std::string& units) {
  columns.push_back(value_column(name_ + "_" + suffix, units));
  return *this;
}

FitValues& FitValues::add_with_error(const std::string& suffix, const std::string& units) {
  return add(suffix, units).add(suffix + "_error", units);
}

std::string guinier_unit(const IntegrationConfig& integration) {
  return integration.binning.unit == "q_A^-1" ? "q_A^-1" : "q_nm^-1";
}

std::vector<Column> values_of_fit(const FitConfig& fit, const IntegrationConfig& integration) {
  if (fit.model == FitModel::guinier) return guinier_values(fit, label_of(guinier_unit(integration)).units);
  return peak_values(fit, label_of(integration.binning.unit).units);
}

}  // namespace scatterd
