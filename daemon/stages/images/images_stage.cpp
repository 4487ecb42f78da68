// Gives out corrected frames, or their sums.
#include "daemon/stages/frame_groups.hpp"

#include "daemon/stages/images/image_sum.hpp"
#include "daemon/stages/route.hpp"

namespace scatterd {
namespace {

class Images final : public Accumulator {
 public:
  explicit Images(const AccumulatorInputs& inputs)
      : config_(inputs.config.images.value()),
        shape_(inputs.first.description->shape),
        workspace_(inputs.workspace),
        emit_(inputs.emit),
        groups_(*inputs.first.series, config_.every, most_open,
                [this](auto& group) { give(group.index, group.frames, group.state); }) {}

  void add(const SeriesResults& results) override {
    device_ = results.on_device->device;
    pixels_ = results.on_device->pixels;
    std::map<std::uint64_t, std::vector<std::size_t>> rows;  // by group
    for (const ReducedFrame& result : results.frames) {
      const bool taken =
          result.state == FrameState::done && (config_.sum || result.frame.id % config_.every == 0);
      if (taken) rows[groups_.index_of(result.frame.id)].push_back(result.row);
    }
    for (const auto& group : rows) {
      if (config_.sum) {
        groups_.add(group.first, group.second.size(),
                    [&](auto& open) { summer().add(open.state, *results.on_device, group.second); });
        continue;
      }
      ImageSum single;
      summer().add(single, *results.on_device, group.second);
      give(group.first, 1, single);
    }
    summer().queue().wait();
  }

  void finish(const SeriesEnd& /*end*/) override { groups_.finish(); }

 private:
  static constexpr std::uint64_t most_open = 8;

  /// A sum stays on one device, since a config cannot have both `images.sum` and several devices.
  ImageSummer& summer() { return workspace_(*device_).get<ImageSummer>(); }

  void give(std::uint64_t row, std::uint64_t frames, ImageSum& sum) {
    DerivedResult derived{.ids = {row * config_.every}, .group = config_.write ? "images" : "", .row = row};
    if (config_.publish) derived.topic = Topic::image;
    derived.add("frames", std::vector{frames});
    summer().take(sum, shape_, pixels_,
                  config_.sum ? ImageSummer::Form::counted : ImageSummer::Form::corrected, derived);
    emit_(std::move(derived));
  }

  ImagesConfig config_;
  Shape shape_;
  std::function<Workspace&(const Device&)> workspace_;
  Emit emit_;
  FrameGroups<ImageSum> groups_;
  // These are the device and the pixel buffers of the latest frames.
  const Device* device_ = nullptr;
  PixelBuffers pixels_;
};

std::unique_ptr<const Stage> make(PlanInputs& inputs, const std::shared_ptr<const void>& /*compiled*/) {
  inputs.prepare_corrections();
  return std::make_unique<Stage>();
}

Accumulators accumulate(const AccumulatorInputs& inputs) {
  Accumulators all;
  all.push_back(std::make_unique<Images>(inputs));
  return all;
}

}  // namespace

constinit const StageType images_stage{
    .name = "images",
    .is_wanted = [](const Config& config) { return config.images.has_value(); },
    .needs = dense_frames,
    .make = make,
    .accumulate = accumulate};

}  // namespace scatterd
