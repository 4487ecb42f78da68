#include "daemon/calibration/sample_angles.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"
#include "daemon/calibration/geometry/numbers.hpp"
#include "daemon/config/second_axis.hpp"
#include "proto/json.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

bool depends_on_angles(const IntegrationConfig& integration) {
  return integration.needs_geometry() && has_fibre_axis(integration.binning);
}

/// Control systems often have numbers only as text, so that is read too.
std::optional<double> angle_in(const Json& meta, const char* key, const std::string& series) {
  const Json* value = member(meta, key);
  if (value == nullptr) return std::nullopt;
  try {
    const double degrees =
        number_in(value->is_string() ? value->get<std::string>() : dumped(*value), "that of its meta");
    if (std::abs(degrees) > 360) throw InputError("that of its meta, {}, is not from -360 to 360", degrees);
    return degrees;
  } catch (const InputError& error) {
    log_error("series {} has the config's {}: {}", quoted_text(series), key, error.what());
    return std::nullopt;
  }
}

}  // namespace

std::uint64_t SampleAngles::checksum() const {
  return Hash().add(incidence_deg.value_or(no_value)).add(tilt_deg.value_or(no_value)).value();
}

IntegrationConfig SampleAngles::applied_to(IntegrationConfig integration) const {
  if (!depends_on_angles(integration)) return integration;
  Grazing grazing = integration.binning.grazing.value_or(Grazing());
  grazing.incidence_deg = incidence_deg.value_or(grazing.incidence_deg);
  grazing.tilt_deg = tilt_deg.value_or(grazing.tilt_deg);
  integration.binning.grazing = grazing;
  return integration;
}

SampleAngles angles_in(const StartMessage& start, const Config& config) {
  if (std::ranges::none_of(config.integrations, depends_on_angles)) return {};
  const Json meta = Json::parse(start.meta, nullptr, false);
  return {angle_in(meta, "incidence_deg", start.series), angle_in(meta, "tilt_deg", start.series)};
}

}  // namespace scatterd
