// Sums each frame over its rows, as a dispersive spectrometer needs. This is the example of
// docs/developers/extending.md.
#include <numeric>

#include "daemon/base/embedded.hpp"
#include "daemon/stages/route.hpp"
#include "proto/json.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::string_view schema = R"({
  "type": "object",
  "properties": {"rows": {"type": "array", "minItems": 2, "maxItems": 2,
                          "items": {"type": "integer", "minimum": 0, "maximum": 1000000}}}
})";

class Projection final : public Stage {
 public:
  Projection(const PlanInputs& inputs, cl::Program program)
      : program_(std::move(program)), shape_(inputs.shape) {
    const Json settings = Json::parse(inputs.config.stages.at("projection"));
    rows_ = settings.value("rows", std::array{0U, shape_.rows});
    if (rows_[0] >= rows_[1] || rows_[1] > shape_.rows)
      throw InputError("stages.projection.rows must go from low to high within the {} rows of a frame",
                       shape_.rows);
  }

  std::vector<ColumnGroup> columns(Dtype /*sent*/) const override {
    auto positions = std::make_shared<std::vector<double>>(shape_.columns);
    std::iota(positions->begin(), positions->end(), 0);
    return {{.name = "projection",
             .columns =
                 {{.name = "sum", .type = ColumnType::float64, .shape = {shape_.columns}, .units = "counts"}},
             .axes = {{"column", "pixels", positions}}}};
  }

  void enqueue(DeviceBatch& batch) const override {
    const DenseFrames& dense = batch.frames.dense;
    const ColumnPlace sums = batch.place("projection", "sum"),
                      peak = batch.place(values_group, "projection_peak");
    batch.queue().run_from(program_, "project", {shape_.columns, batch.count()}, dense.pixels, dense.stride,
                           dense.type_code(), rule_for(batch.frames.validity, dense.dtype),
                           batch.pixels.usable, shape_.columns, rows_[0], rows_[1], sums.buffer,
                           sums.first<double>(), sums.step<double>());
    batch.queue().run_from(program_, "find_peak", {batch.count()}, sums.buffer, sums.first<double>(),
                           sums.step<double>(), shape_.columns, peak.buffer, peak.first<double>(),
                           peak.step<double>());
  }

 private:
  cl::Program program_;
  Shape shape_;
  std::array<std::uint32_t, 2> rows_{};
};

std::shared_ptr<const void> compile(const Config& /*config*/, const Device& device) {
  const std::string source =
      kernel_files({"common", "pixel_rule"}).append(embedded("daemon/stages/projection/projection.cl"));
  return std::make_shared<cl::Program>(device.build(source, build_options(device.tuning(), device.info())));
}

std::unique_ptr<const Stage> make(PlanInputs& inputs, const std::shared_ptr<const void>& compiled) {
  return std::make_unique<Projection>(inputs, *std::static_pointer_cast<const cl::Program>(compiled));
}

}  // namespace

constinit const StageType projection_stage{
    .name = "projection",
    .settings_schema = schema,
    .needs = dense_frames,
    .values = [](const Config&) { return std::vector{value_column("projection_peak", "pixels")}; },
    .compile = compile,
    .make = make};

}  // namespace scatterd
