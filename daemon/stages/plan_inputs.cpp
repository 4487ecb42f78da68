#include "daemon/stages/plan_inputs.hpp"

#include "daemon/base/hash.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/stages/events/event_bitmap.hpp"

namespace scatterd {

PlanInputs::PlanInputs(const Config& given_config, const Device& given_device,
                       const Calibration& given_calibration, Shape given_shape, std::size_t most_result_bytes,
                       Profile& given_profile, PlanParts earlier)
    : config(given_config),
      device(given_device),
      calibration(given_calibration),
      shape(given_shape),
      result_bytes(most_result_bytes),
      profile(given_profile),
      mask(combined_mask(calibration, shape)),
      mask_checksum(Hash().add(shape.rows).add(mask).value()),
      description{.shape = shape, .revision = calibration.revision, .config = calibration.config},
      earlier_(std::move(earlier)) {
  if (calibration.geometry) {
    description.wavelength = calibration.geometry->wavelength;
    description.beam_centre = beam_centre(*calibration.geometry);
    description.poni_text = calibration.geometry->poni_text;
  }
  const auto record = [&](const std::string& role, std::uint64_t checksum) {
    description.checksums[role] = fmt::format("xxh3:{:016x}", checksum);
  };
  for (const auto& [role, image] : calibration.images) record(role, image->checksum);
  for (const auto& [name, matrix] : calibration.matrices) record("matrix:" + name, matrix->checksum);
  for (std::uint32_t pixel = 0; pixel < mask.size(); ++pixel) {
    if (mask[pixel] != 0) description.masked_pixels.push_back(pixel);
  }
  const std::vector<std::uint32_t> usable = usable_bits(mask);
  pixels.usable = upload("upload_mask", bytes_of(std::span(usable)));
}

const std::vector<float>& PlanInputs::prepare_corrections() {
  if (!normalization_.empty()) return normalization_;
  const auto upload_floats = [&](std::string_view stage, const std::vector<float>& image) {
    return upload(stage, bytes_of(std::span(image)));
  };
  if (const CorrectionImage* variance = calibration.image("variance"))
    pixels.corrections.variance = upload_floats("upload_variance", variance->image.values);
  if (const CorrectionImage* dark = calibration.image("dark"))
    pixels.corrections.dark = upload_floats("upload_dark", dark->image.values);
  normalization_ = normalization_of(calibration, shape);
  pixels.corrections.normalization = upload_floats("upload_normalization", normalization_);
  return normalization_;
}

Buffer PlanInputs::upload(std::string_view stage, Bytes content) {
  return part(Hash().add(stage).add(content).value(), [&] {
    const Clock::time_point start = Clock::now();
    Buffer buffer(device, content);
    profile.record_since(stage, start);
    return buffer;
  });
}

}  // namespace scatterd
