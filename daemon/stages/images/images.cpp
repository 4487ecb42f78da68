#include "daemon/stages/images/images.hpp"

#include "daemon/stages/frame_groups.hpp"

namespace scatterd {
namespace {

class Images final : public Accumulator {
 public:
  Images(const ImagesConfig& config, ImageSummers& summers, Emit emit)
      : config_(config),
        summers_(summers),
        emit_(std::move(emit)),
        groups_(config.every, most_open,
                [this](auto& group) { give(group.index, group.frames, group.state); }) {}

  void add(const SeriesResults& results) override {
    plan_ = results.on_device->plan;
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

  /// Sums, which outlast a batch, are only for one device.
  ImageSummer& summer() { return summers_.of(*plan_); }

  void give(std::uint64_t row, std::uint64_t frames, ImageSum& sum) {
    DerivedResult derived{.ids = {row * config_.every}, .group = config_.write ? "images" : "", .row = row};
    if (config_.publish) derived.topic = Topic::image;
    derived.add("frames", std::vector{frames});
    summer().take(sum, *plan_, config_.sum ? ImageSummer::Form::counted : ImageSummer::Form::corrected,
                  derived);
    emit_(std::move(derived));
  }

  ImagesConfig config_;
  ImageSummers& summers_;
  Emit emit_;
  FrameGroups<ImageSum> groups_;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace

std::unique_ptr<Accumulator> make_images(const ImagesConfig& config, ImageSummers& summers,
                                         Accumulator::Emit emit) {
  return std::make_unique<Images>(config, summers, std::move(emit));
}

}  // namespace scatterd
