#include "tools/scatter/simulation/speckle_set_up.hpp"

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

// These rings, in 1/nm, lie whole on the simulated detector, whatever its side.
constexpr int rings = 8;
constexpr double first_q = 16, last_q = 40;
/// Above this mean, bright speckles would not fit into 8 bits.
constexpr double most_mean = 20;

}  // namespace

Workload checked_speckle_workload(std::uint64_t side, const Speckle& speckle) {
  if (!(speckle.mean > 0 && speckle.mean <= 10 && speckle.contrast >= 0 && speckle.contrast <= 1 &&
        speckle.decay >= 0) ||
      side - 1 >= 4096) {
    throw InputError(
        "--mean must be above 0 and at most 10, --contrast from 0 to 1, --decay at least 0, and --side from "
        "1 to 4096");
  }
  if (!(speckle.slope >= 0 && speckle.slope <= 6 && speckle.power() >= 0 && speckle.power() <= 4))
    throw InputError("--slope must be from 0 to 6, and --decay-power from 0 to 4");
  if (const double brightest = speckle.mean_at(least_speckle_q); brightest > most_mean) {
    throw InputError("--mean must be at most {:.4g} for this --slope, since pixels have 8 bits",
                     speckle.mean * most_mean / brightest);
  }
  Workload workload = speckle_workload(static_cast<std::uint32_t>(side), speckle);
  workload.speckle.value().poni_text = workload.poni_text;
  return workload;
}

nlohmann::ordered_json xpcs_section_for(const Speckle& speckle) {
  nlohmann::ordered_json xpcs{{"rings", {{"bins", 4}}}};
  if (speckle.depends_on_q())
    xpcs = {{"rings", {{"bins", rings}, {"radial_range", {first_q, last_q}}}}, {"static_bins", 10}};
  xpcs["fit"] = {{"model", "exponential"}};
  return xpcs;
}

std::string true_rates(const Speckle& speckle, double frame_rate) {
  const auto rate_at = [&](double q) {
    const double decay = speckle.decay_at(q);
    return fmt::format("{:.4g} per frame{}\n", decay,
                       frame_rate > 0 ? fmt::format(", {:.4g} per second", decay * frame_rate) : "");
  };
  if (!speckle.depends_on_q()) return "the true rate of every ring is " + rate_at(speckle_q);
  std::string lines;
  for (int ring = 0; ring < rings; ++ring) {
    const double q = first_q + (ring + 0.5) * (last_q - first_q) / rings;
    lines += fmt::format("the true rate of ring {}, at q = {} 1/nm, is {}", ring + 1, q, rate_at(q));
  }
  return lines;
}

}  // namespace scatterd
