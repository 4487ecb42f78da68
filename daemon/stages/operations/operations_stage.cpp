// Applies users' expressions and kernels and the photon counting to the frames, and then measures the
// scalars.
#include "daemon/stages/operations/operation_runner.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd {
namespace {

class OperationsStage final : public Stage {
 public:
  OperationsStage(PlanInputs& inputs, std::shared_ptr<const Operations> operations)
      : operations_(std::move(operations)) {
    if (!inputs.config.scalars.empty()) first_scalar_ = inputs.config.scalars[0].name;
    std::vector<float> images;
    for (const std::string& role : operations_->image_roles) {
      const std::vector<float>& values = inputs.calibration.images.at(role)->image.values;
      images.insert(images.end(), values.begin(), values.end());
      images.resize(images.size() - inputs.shape.pixels() + floats_apart(inputs.shape));
    }
    if (!images.empty()) images_ = inputs.upload("upload_operands", bytes_of(std::span<const float>(images)));
  }

  void enqueue(DeviceBatch& batch) const override {
    auto& runner = batch.workspace.get<OperationRunner>();
    batch.frames = runner.apply(*operations_, batch.frames, images_);
    if (operations_->scalars.empty()) return;
    runner.measure(*operations_, batch.frames, images_, batch.pixels.usable,
                   batch.place(values_group, first_scalar_));
  }

  StageMemory memory(std::size_t /*frames*/) const override { return {.shared = images_.bytes()}; }

 private:
  std::shared_ptr<const Operations> operations_;
  std::string first_scalar_;
  Buffer images_;
};

bool is_wanted(const Config& config) {
  return !config.operations.empty() || !config.scalars.empty() || config.photon_counting;
}

std::vector<Column> values(const Config& config) {
  std::vector<Column> all;
  all.reserve(config.scalars.size());
  for (const ScalarConfig& scalar : config.scalars) all.push_back(value_column(scalar.name));
  return all;
}

std::shared_ptr<const void> compile(const Config& config, const Device& device) {
  return std::make_shared<Operations>(config, device);
}

std::unique_ptr<const Stage> make(PlanInputs& inputs, const std::shared_ptr<const void>& compiled) {
  return std::make_unique<OperationsStage>(inputs, std::static_pointer_cast<const Operations>(compiled));
}

}  // namespace

constinit const StageType operations_stage{.name = "operations",
                                           .is_wanted = is_wanted,
                                           .needs = dense_frames,
                                           .gives = dense_frames,
                                           .values = values,
                                           .compile = compile,
                                           .make = make};

}  // namespace scatterd
