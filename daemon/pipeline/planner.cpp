#include "daemon/pipeline/planner.hpp"

#include <algorithm>

#include "daemon/base/files.hpp"
#include "daemon/base/hash.hpp"
#include "daemon/pipeline/memory_check.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t plans_kept = 4;

std::uint64_t checksum_of(const Config& config, const CalibrationFiles& files) {
  Hash hash;
  hash.add(files.from_files().checksum());
  for (const OperationConfig& operation : config.operations) {
    if (!operation.file.empty()) hash.add(read_text_file(operation.file));
  }
  return hash.value();
}

}  // namespace

Planner::Planner(Config config, const std::vector<const Device*>& devices, Profile& profile,
                 const Planner* before, PatternArrays sink_arrays, double device_share)
    : sink_arrays_(before != nullptr ? before->sink_arrays_ : sink_arrays),
      device_share_(before != nullptr ? before->device_share_ : device_share),
      config_(std::make_shared<const Config>(with_files_loaded(std::move(config)))),
      profile_(profile),
      files_(*config_, before != nullptr ? before->revision() + 1 : 0),
      checksum_(checksum_of(*config_, files_)) {
  for (const Device* device : devices) devices_.emplace_back(*config_, *device);
  // Plans know their matrices by the config's text, and an integration can change while that does not: a
  // program may set a field, and the range of a joined pattern can follow the geometry of another detector.
  if (before == nullptr || config_->integrations != before->config_->integrations) return;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const DevicePlans& former = before->devices_[i];
    const std::lock_guard lock(former.mutex);
    const auto latest =
        std::ranges::find_if(former.known, [](const KnownPlan& known) { return !!known.plan; });
    if (latest != former.known.end()) devices_[i].known.push_back({std::nullopt, latest->plan});
  }
}

bool Planner::is_same_as(const Planner& other) const {
  return *config_ == *other.config_ && checksum_ == other.checksum_ &&
         files_.from_files().checksum() == other.files_.from_files().checksum();
}

std::shared_ptr<const Plan> Planner::plan(std::size_t device, const Calibration& calibration, Shape shape) {
  if (shape.pixels() > config_->limits.pixels)
    throw InputError("a frame of {} is past limits.pixels ({})", to_string(shape), config_->limits.pixels);
  calibration.check_shape(shape, "the frame");
  const std::optional key =
      Hash().add(calibration.checksum()).add(calibration.revision).add(shape.rows).add(shape.columns).value();
  DevicePlans& target = devices_[device];
  const std::lock_guard lock(target.mutex);
  std::deque<KnownPlan>& known = target.known;
  if (const auto found = std::ranges::find(known, key, &KnownPlan::key); found != known.end()) {
    std::rotate(known.begin(), found, found + 1);
  } else {
    KnownPlan made{key};
    try {
      made.plan = build(target, calibration, shape);
    } catch (const InputError& error) {
      made.error = error.what();
    }
    known.push_front(std::move(made));
    if (known.size() > plans_kept) known.pop_back();
  }
  if (!known.front().plan) throw InputError("{}", known.front().error);
  return known.front().plan;
}

std::shared_ptr<const Plan> Planner::build(const DevicePlans& target, const Calibration& calibration,
                                           Shape shape) const {
  PlanParts earlier;
  for (const KnownPlan& known : target.known) {
    if (known.plan) earlier.insert(known.plan->parts.begin(), known.plan->parts.end());
  }
  PlanInputs inputs(*config_, target.device, calibration, shape, target.limits.result_bytes, profile_,
                    std::move(earlier));
  inputs.sink_arrays = sink_arrays_;
  auto plan = std::make_shared<Plan>(make_plan(target.route, std::move(inputs)));
  DeviceInfo share = target.device.info();
  share.status.memory_bytes =
      static_cast<std::uint64_t>(device_share_ * static_cast<double>(share.status.memory_bytes));
  fit_batches(*plan, target.limits, share);
  return plan;
}

}  // namespace scatterd
