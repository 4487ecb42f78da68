// Fits the powder patterns of an integration's phases to each curve, which gives their cells and shares.
#include <algorithm>

#include "daemon/base/files.hpp"
#include "daemon/base/hash.hpp"
#include "daemon/calibration/crystal.hpp"
#include "daemon/stages/phases/phase_plan.hpp"
#include "daemon/stages/route.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

struct PhaseWork {
  explicit PhaseWork(Queue& /*queue*/) {}
  Buffer numbers;
};

class PhasesStage final : public Stage {
 public:
  PhasesStage(const Device& device, IntegrationConfig config, PatternPlan plan)
      : config_(std::move(config)),
        plan_(std::move(plan)),
        first_column_(values_of_phase(config_.phases.front()).front().name),
        program_(build_for_curves(
            device, kernel_files({"fit/least_squares", "phases/pattern", "phases/search", "phases/phases"}),
            fmt::format("-DPHASES={} -DPARAMETERS={} -DSPACE=__local", plan_.phases.size(),
                        plan_.parameters))),
        q_(device, plan_.q),
        bin_at_(device, plan_.bin_at),
        phases_(device, plan_.phases),
        lines_(device, plan_.lines) {}

  void analyse(const CurveBatch& batch) const override {
    const auto [values, sums, layout] = batch.curves(config_);
    const ColumnPlace numbers = batch.place(values_group, first_column_);
    Buffer& work = batch.workspace.get<PhaseWork>().numbers;
    // Growing by single frames would ask the device for memory again and again.
    work.reserve(batch.queue().device(), memory(round_up(batch.count, 32)).working);
    batch.queue().run_from(program_, "fit_phases", {batch.count}, values, sums, layout, plan_.first,
                           plan_.direction, to_u32(plan_.q.size()), plan_.piece, q_, bin_at_, phases_, lines_,
                           work, to_u32(frame_work()), numbers.buffer, numbers.first<double>(),
                           numbers.step<double>());
  }

  StageMemory memory(std::size_t frames) const override {
    const std::size_t bytes = frames * frame_work() * sizeof(double);
    return {.working = bytes, .largest = bytes};
  }

 private:
  /// Gives the numbers that the kernel needs for one frame: ten arrays, one for each parameter, and a
  /// PlacedLine for each line.
  std::size_t frame_work() const { return (10 + plan_.parameters) * plan_.q.size() + 9 * plan_.lines.size(); }

  IntegrationConfig config_;
  PatternPlan plan_;
  std::string first_column_;
  cl::Program program_;
  Buffer q_, bin_at_, phases_, lines_;
};

void load(Config& config) {
  for (IntegrationConfig& integration : config.integrations) {
    for (PhaseConfig& phase : integration.phases) {
      try {
        phase.crystal.content = std::make_shared<Crystal>(phase.cif);
        phase.crystal.checksum = Hash().add(read_text_file(phase.cif)).value();
      } catch (const InputError& error) {
        throw InputError("the phase {}: {}", quoted_text(phase.name), error.what());
      }
    }
  }
}

std::vector<Column> values(const Config& /*config*/, const IntegrationConfig& integration) {
  std::vector<Column> all;
  for (const PhaseConfig& phase : integration.phases)
    std::ranges::move(values_of_phase(phase), std::back_inserter(all));
  return all;
}

StageMaker analyse(const CurveInputs& inputs) {
  if (inputs.integration().phases.empty()) return nullptr;
  return [config = inputs.integration(), plan = plan_pattern(inputs)](const Device& device) {
    return std::make_unique<PhasesStage>(device, config, plan);
  };
}

bool is_wanted(const Config& config) {
  return std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return !one.phases.empty(); });
}

}  // namespace

constinit const StageType phases_stage{.name = "phases",
                                       .is_wanted = is_wanted,
                                       .needs = curves,
                                       .load = load,
                                       .curve_values = values,
                                       .analyse = analyse};

}  // namespace scatterd
