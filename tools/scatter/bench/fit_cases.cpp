// Times fits of peaks alone, and `powder` frames with fits and phases.
#include <cmath>
#include <fstream>
#include <numbers>
#include <random>

#include "daemon/stages/analyser.hpp"
#include "tools/scatter/bench/loaded.hpp"
#include "tools/scatter/simulation/powder_phase.hpp"

namespace scatterd::bench {
namespace {

constexpr std::uint32_t fits_in_a_curve = 20, points = 41;

void require_near(const GroupResults& values, std::size_t row, const std::string& name, double wanted,
                  double tolerance) {
  const double found = values.column(name).number(row);
  if (!(std::abs(found - wanted) <= tolerance))
    throw std::runtime_error(fmt::format("{} is {}, not {}", name, found, wanted));
}

/// Where a peak lies among its points. It differs from fit to fit.
double center_of(std::size_t row, std::uint32_t fit) {
  return 17 + 0.37 * static_cast<double>((row + fit) % 17);
}

/// Each peak is a pseudo-Voigt of 500 counts and a FWHM of 6 points, on a slope. tools/benchmark has the
/// same.
void fill_with_peaks(const CurveTable& table, std::size_t rows) {
  std::seed_seq seed{0};
  std::mt19937 generator(seed);
  std::normal_distribution<double> noise;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::span<float> intensity = table.array("intensity", row), sigma = table.array("sigma", row);
    std::ranges::fill(table.array("count", row), 1.0F);
    for (std::uint32_t bin = 0; bin < intensity.size(); ++bin) {
      const double x = bin % points, square = std::pow((x - center_of(row, bin / points)) / 6, 2);
      const double mean = 50 + 0.2 * x + 200 / (1 + 4 * square) + 300 * std::exp2(-4 * square);
      sigma[bin] = static_cast<float>(std::sqrt(mean));
      intensity[bin] = static_cast<float>(mean + std::sqrt(mean) * noise(generator));
    }
  }
}

/// The curves are on the device, as they are after an integration, and the results come to the host.
Measurement measure_fits(const Setting& setting) {
  const Device& device = *setting.device;
  PatternAxes axes{{.name = "q",
                    .binning = {.bins = fits_in_a_curve * points, .split = Split::no},
                    .errors = ErrorModel::poisson}};
  for (std::uint32_t bin = 0; bin < axes.config.binning.bins; ++bin) axes.radial.push_back(bin);
  for (std::uint32_t fit = 0; fit < fits_in_a_curve; ++fit)
    axes.config.fits.push_back(
        {.name = fmt::format("p{}", fit), .range = {{fit * points - 0.4, (fit + 1) * points - 0.6}}});
  const Config config{.integrations = {axes.config}};
  const auto analysis = make_analysis(config, {axes}, {}, device, true);
  const std::uint32_t rows = device.info().is_cpu() ? 256 : 8192;
  const CurveTable table(config, axes, *analysis, rows);
  fill_with_peaks(table, rows);

  Profile profile;
  Workspace workspace(device, profile);
  Queue& queue = workspace.queue();
  std::vector<GroupOnDevice> groups;
  for (const GroupResults& one : table.groups()) {
    Buffer& records = groups.emplace_back(GroupOnDevice{one.group}).records;
    records.reserve(device, rows * one.group->record_bytes());
    queue.upload("upload_curves", one.records, rows * one.group->record_bytes(), records);
  }
  const std::size_t bytes = rows * groups.back().group->record_bytes();
  const Pinned host(device, bytes);
  const double us = time_queued({&queue}, setting.seconds, [&] {
    analysis->enqueue({workspace, groups, rows});
    queue.download("download_values", groups.back().records, 0, bytes, host.data());
    return rows * fits_in_a_curve;
  });
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::uint32_t fit = 0; fit < fits_in_a_curve; ++fit)
      require_near({groups.back().group, host.data()}, row, fmt::format("p{}_center", fit),
                   fit * points + center_of(row, fit), 0.6);
  }
  return {{{"us", us}, {"bytes", 2 * sizeof(float) * points}}, profile.summary()};
}

/// The frames have 16 rings of one cubic phase. So four of the fits and the second phase are sought in vain.
Measurement measure_analysed_powder(const Setting& given) {
  constexpr double first_ring = 15.115, a = 20 * std::numbers::pi / first_ring;
  const Fixture fixture(workload_named("powder"),
                        IntegrationConfig{.name = "q", .errors = ErrorModel::poisson}, false, given.folder);
  Setting setting = given;
  setting.config = fixture.config();
  setting.config.batch = given.config.batch;
  const double plain_us = measure_pipeline(fixture, setting).figures.at("us");

  IntegrationConfig& integration = setting.config.integrations.at(0);
  const std::array<double, fits_in_a_curve> orders{1,  2,  3,  4,  5,  6,  8,   9,   10, 11,
                                                   12, 13, 14, 16, 17, 18, 1.5, 2.5, 7,  15};
  for (const double order : orders) {
    const double q = first_ring * std::sqrt(order);
    integration.fits.push_back(
        {.name = fmt::format("p{}", integration.fits.size()), .range = {{q - 0.8, q + 0.8}}});
  }
  for (const auto& [name, text] : {std::pair("rings", cubic_cif("rings", "La", "P m -3 m", 0.99 * a)),
                                   std::pair("nickel", cubic_cif("nickel", "Ni", "F m -3 m", 3.524))}) {
    integration.phases.push_back({.name = name, .cif = given.folder / (std::string(name) + ".cif")});
    std::ofstream(integration.phases.back().cif) << text;
  }
  setting.check_values = [&](const GroupResults& values, std::size_t row) {
    for (std::size_t fit = 0; fit < 14; ++fit)
      require_near(values, row, fmt::format("p{}_center", fit), first_ring * std::sqrt(orders.at(fit)), 0.01);
    require_near(values, row, "rings_a", a, 5e-4);
    require_near(values, row, "nickel_fraction", 0, 0);
  };
  Measurement measurement = measure_pipeline(fixture, setting);
  measurement.figures["limit_us"] = plain_us;
  measurement.figures["bytes"] = fixture.mean_bytes();
  return measurement;
}

const OwnCase fits("fits", "", measure_fits);
const OwnCase analysed_powder("powder-analysed", "with no analysis", measure_analysed_powder);

}  // namespace
}  // namespace scatterd::bench
