#include "tools/scatter/correlate/fit_table.hpp"

#include <fmt/format.h>

namespace scatterd {
namespace {

std::string with_error(double value, double error) {
  return error == 0 ? fmt::format("{:.4g}", value) : fmt::format("{:#.4g} +- {:.2g}", value, error);
}

}  // namespace

std::string fit_table(const std::vector<DecayFit>& fits, const Regions& regions, bool per_second) {
  const auto start = [&](const std::string& region, const std::string& position) {
    return fmt::format("\n{:>6}  {}", region, regions.radial.empty() ? "" : fmt::format("{:<15} ", position));
  };
  constexpr std::string_view numbers = "{:<21} {:<18} {:<18} {:<16} {}";
  std::string table = start("region", fmt::format("ring ({})", regions.units)) +
                      fmt::format(numbers, per_second ? "rate (1/s)" : "rate (1/frame)", "contrast",
                                  "baseline", "stretch", "chi2");
  for (std::size_t region = 0; region < fits.size(); ++region) {
    const DecayFit& fit = fits[region];
    table += start(std::to_string(region + 1),
                   region < regions.radial.size() ? fmt::format("{:.5g}", regions.radial[region]) : "");
    table += fit.state != DecayState::fitted
                 ? decay_state_names.at(static_cast<std::size_t>(fit.state))
                 : fmt::format(numbers, with_error(fit.rate, fit.rate_error),
                               with_error(fit.contrast, fit.contrast_error),
                               with_error(fit.baseline, fit.baseline_error),
                               with_error(fit.stretch, fit.stretch_error), fmt::format("{:.2f}", fit.chi2));
  }
  return table;
}

}  // namespace scatterd
