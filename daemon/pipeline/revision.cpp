#include "daemon/pipeline/revision.hpp"

#include "daemon/base/files.hpp"
#include "daemon/base/hash.hpp"

namespace scatterd {
namespace {

std::uint64_t checksum_of(const Config& config, const CalibrationFiles& source) {
  Hash hash;
  hash.add(config.json).add(source.from_files().checksum());
  for (const OperationConfig& operation : config.operations) {
    if (!operation.file.empty()) hash.add(read_text_file(operation.file));
  }
  return hash.value();
}

}  // namespace

Revision::Revision(Config given, const std::vector<const Device*>& devices, Profile& profile,
                   const Revision* before)
    : number(before != nullptr ? before->number + 1 : 0),
      config(std::make_shared<const Config>(std::move(given))),
      source(std::make_shared<CalibrationFiles>(*config, number)),
      checksum(checksum_of(*config, *source)) {
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const BatchLimits& budget = budgets.emplace_back(*config, devices[i]->info());
    Planner& planner = planners.emplace_back(*config, *devices[i], budget, profile, source);
    if (before != nullptr) planner.inherit(before->planners[i]);
  }
}

bool Revision::is_same_as(const Revision& other) const {
  return checksum == other.checksum &&
         source->from_files().checksum() == other.source->from_files().checksum();
}

}  // namespace scatterd
