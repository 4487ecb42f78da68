// Subtracts a background from each curve and scales what is left, into the column group NAME_subtracted.
#include "daemon/base/hash.hpp"
#include "daemon/formats/stored_axes.hpp"
#include "daemon/stages/background/factors.hpp"
#include "daemon/stages/background/series_background.hpp"
#include "daemon/stages/background/stored_background.hpp"
#include "daemon/stages/integrate/integrate_stage.hpp"
#include "daemon/stages/route.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// What one queue has uploaded, for each integration.
struct BackgroundWork {
  struct Uploads {
    std::shared_ptr<const StoredBackground> source;
    Buffer background, factors;
    std::vector<Factors::Pair> host_factors;
  };

  explicit BackgroundWork(Queue& /*queue*/) {}
  std::map<std::size_t, Uploads> by_integration;
};

Buffer uploaded(const Device& device, const StoredBackground& background) {
  std::vector<std::array<double, 2>> bins;
  bins.reserve(background.intensity.size());
  for (std::size_t bin = 0; bin < background.intensity.size(); ++bin)
    bins.push_back({background.intensity[bin], background.variance[bin]});
  return {device, bins};
}

class BackgroundStage final : public Stage {
 public:
  BackgroundStage(const Device& device, PatternAxes axes, const Factors& factors, std::size_t index)
      : axes_(std::move(axes)),
        factors_(factors),
        index_(index),
        program_(build_for_curves(device, kernel_files({"background/background"}))) {}

  std::vector<ColumnGroup> columns(Dtype /*sent*/) const override {
    const IntegrationConfig& config = axes_.config;
    const bool has_errors = config.errors != ErrorModel::none;
    return {{.name = subtracted_group(config.name),
             .columns = {{.name = "intensity",
                          .shape = axes_.shape(),
                          .long_name = "intensity less the background"},
                         {.name = "sigma",
                          .shape = axes_.shape(),
                          .long_name = "its error",
                          .written = has_errors,
                          .published = has_errors}},
             .axes = axes_in_order(),
             .write_every = config.write.every,
             .publish_every = config.publish.every}};
  }

  void analyse(const CurveBatch& batch) const override {
    const BackgroundConfig& config = axes_.config.background.value();
    std::shared_ptr<const StoredBackground> source = config.stored.content;
    if (!source && batch.backgrounds != nullptr && batch.backgrounds->contains(axes_.config.name))
      source = batch.backgrounds->at(axes_.config.name);
    const Device& device = batch.queue().device();
    BackgroundWork::Uploads& work = batch.workspace.get<BackgroundWork>().by_integration[index_];
    if (std::exchange(work.source, source) != source)
      work.background = source ? uploaded(device, *source) : Buffer();
    work.host_factors.clear();
    for (std::size_t frame = 0; frame < batch.count; ++frame) {
      work.host_factors.push_back(
          factors_.of([&](std::size_t index) { return batch.value_of(frame, index); }));
      if (!source && !config.series.empty()) work.host_factors.back().own = no_value;
    }
    const Bytes factors = bytes_of(std::span(std::as_const(work.host_factors)));
    work.factors.reserve(device, round_up(factors.size(), 4096));
    batch.queue().upload("upload_factors", factors.data(), factors.size(), work.factors);
    const auto [values, sums, layout] = batch.measured(axes_.config);
    batch.queue().run_from(program_, "subtract_background", {device.groups_for(axes_.bins()), batch.count},
                           values, sums, layout, to_u32(axes_.bins()), work.background, work.factors,
                           batch.place(subtracted_group(axes_.config.name), "intensity").buffer);
  }

  StageMemory memory(std::size_t /*frames*/) const override {
    return {.working = 2 * sizeof(double) * axes_.bins()};
  }

 private:
  /// A cake's cell has its sectors first.
  std::vector<ColumnAxis> axes_in_order() const {
    std::vector<ColumnAxis> axes = pattern_columns(axes_).axes;
    std::ranges::reverse(axes);
    return axes;
  }

  PatternAxes axes_;
  Factors factors_;
  std::size_t index_;
  cl::Program program_;
};

void load(Config& config) {
  for (IntegrationConfig& integration : config.integrations) {
    if (!integration.background || integration.background->files.empty()) continue;
    const std::vector<std::filesystem::path>& files = integration.background->files;
    const auto pooled =
        std::make_shared<StoredBackground>(read_background(files.front(), config, integration));
    for (const std::filesystem::path& file : std::span(files).subspan(1))
      pooled->pool_with(read_background(file, config, integration));
    integration.background->stored = {
        pooled, Hash().add(pooled->intensity).add(pooled->variance).add(pooled->axes.radial).value()};
  }
}

StageMaker analyse(const CurveInputs& inputs) {
  const std::optional<BackgroundConfig>& config = inputs.integration().background;
  if (!config) return nullptr;
  if (const auto& stored = config->stored.content) {
    if (const std::string difference = axes_difference(stored->axes, inputs.axes); !difference.empty())
      throw InputError("the background {} is on another axis than {}: {}", stored->source,
                       quoted_text(inputs.integration().name), difference);
  }
  const std::vector<IntegrationConfig>& all = inputs.config.integrations;
  const std::size_t index =
      std::ranges::find(all, inputs.integration().name, &IntegrationConfig::name) - all.begin();
  return [axes = inputs.axes, factors = Factors(inputs.config, *config), index](const Device& device) {
    return std::make_unique<BackgroundStage>(device, axes, factors, index);
  };
}

bool is_wanted(const Config& config) {
  return std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return one.background.has_value(); });
}

}  // namespace

constinit const StageType background_stage{.name = "background",
                                           .is_wanted = is_wanted,
                                           .needs = curves,
                                           .load = load,
                                           .analyse = analyse,
                                           .accumulate = follow_backgrounds,
                                           .opened = note_background_series};

}  // namespace scatterd
