#include "tools/scatter/files/joint_detector.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/base/log.hpp"
#include "proto/text.hpp"

namespace scatterd {

void add_detector(std::optional<DetectorInfo>& joint, const DetectorInfo& further, const std::string& file) {
  if (!joint) joint = further;
  if (joint->shape != further.shape) return;  // The frames of one of them will be corrupt.
  if (!further.mask.empty() && further.mask != joint->mask) {
    log_warning(
        "{} has another pixel mask than the files before it; a pixel that any of them rejects is left out of "
        "all frames",
        quoted_text(file));
    joint->mask.resize(further.mask.size());
    std::ranges::transform(joint->mask, further.mask, joint->mask.begin(), std::bit_or());
  }
  std::vector<std::string_view> differences;
  const auto compare = [&](std::string_view name, auto... fields) {
    if (((*joint.*fields != further.*fields) || ...)) differences.push_back(name);
  };
  compare("saturation_value", &DetectorInfo::saturation);
  compare("underload_value", &DetectorInfo::underload);
  compare("error_value", &DetectorInfo::error_value);
  compare("geometry", &DetectorInfo::beam_x, &DetectorInfo::beam_y, &DetectorInfo::distance,
          &DetectorInfo::two_theta);
  compare("wavelength", &DetectorInfo::wavelength);
  // A flat field may hold NaN, so its bytes are compared.
  const auto flat_of = [](const DetectorInfo& one) { return text_of(bytes_of(std::span(one.flat))); };
  if (joint->flat_applied != further.flat_applied || flat_of(*joint) != flat_of(further))
    differences.emplace_back("flat field");
  if (differences.empty()) return;
  log_warning(
      "{} differs from the first file in its {}, and is reduced as that one is; reduce it alone to use its "
      "own",
      quoted_text(file), fmt::join(differences, ", "));
}

}  // namespace scatterd
