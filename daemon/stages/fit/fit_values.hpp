// The numbers that a fit gives.
#pragma once

#include "scatterd/columns.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// What became of a fit. These numbers are stored in result files, and the kernels know them.
enum class FitState : std::uint8_t { converged, out_of_iterations, singular, no_data, absent, at_limit };

/// Collects the values of one fit or phase, whose names all start with its own.
class FitValues {
 public:
  /// The first two values are the state and the reduced chi2.
  explicit FitValues(std::string name);

  FitValues& add(const std::string& suffix, const std::string& units = "");
  FitValues& add_with_error(const std::string& suffix, const std::string& units = "");

  std::vector<Column> columns;

 private:
  std::string name_;
};

/// Gives the unit of q in which Guinier's law is fitted: 1/Å if the axis has that, and else 1/nm.
std::string guinier_unit(const IntegrationConfig& integration);

/// Gives a fit's numbers in the order in which its kernel writes them.
std::vector<Column> values_of_fit(const FitConfig& fit, const IntegrationConfig& integration);

}  // namespace scatterd
