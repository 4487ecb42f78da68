#include "daemon/derive/deriver.hpp"

#include "daemon/derive/averages.hpp"
#include "daemon/derive/images.hpp"
#include "daemon/derive/joiner.hpp"
#include "daemon/derive/live_g2.hpp"

namespace scatterd {
namespace {

using Handle = std::shared_ptr<const Series>;
using Stages = std::vector<std::unique_ptr<Stage>>;

class Deriver final : public Sink {
 public:
  Deriver(const Config& config, const std::vector<const Device*>& devices, Profile& profile, Outbox& out,
          std::function<void(std::string_view)> fail)
      : config_(config),
        profile_(profile),
        out_(out),
        fail_(std::move(fail)),
        summers_(devices, profile),
        live_g2_(summers_.first()) {
    if (!config.late_values) return;
    joiner_.emplace(
        config, [this](const Delivery& delivery) { pass_on(delivery); },
        [this](const Handle& series, const SeriesEnd& end) { close(series, end); });
  }

  void opened(const Handle& series) override {
    if (joiner_) joiner_->opened(series);
    post([series](Sink& sink) { sink.opened(series); });
  }

  void deliver(const Delivery& delivery) override {
    const Clock::time_point start = Clock::now();
    if (delivery.description) {
      if (!runs_.contains(delivery.series.get())) begin(delivery);
      each(runs_.at(delivery.series.get()).on_device, [&](Stage& stage) { stage.add(delivery); });
    }
    Delivery rest = delivery;
    rest.on_device.reset();
    joiner_ ? joiner_->hold(rest) : pass_on(rest);
    profile_.record_since("derive", start);
  }

  void values(const ValuesMessage& late) override {
    if (joiner_) joiner_->take(late.of);
  }

  void closed(const Handle& series, const SeriesEnd& end) override {
    if (const auto run = runs_.find(series.get()); run != runs_.end()) {
      each(run->second.on_device, [&](Stage& stage) { stage.finish(end); });
      run->second.on_device.clear();
    }
    joiner_ ? joiner_->closed(series, end) : close(series, end);
  }

  void tick() override {
    for (auto& [series, run] : runs_) each(run.on_device, [](Stage& stage) { stage.tick(); });
    if (joiner_) joiner_->release();
  }

  ~Deriver() override {
    if (joiner_) joiner_->release(true);
  }

 private:
  /// The stages of a series: those that take frames as they come, and those that need their monitors.
  struct Run {
    std::shared_ptr<const Description> description;
    Stages on_device, on_host;
  };

  void post(Outbox::Call call) {
    out_.wait_for_room();
    out_.post(std::move(call));
  }

  void begin(const Delivery& delivery) {
    auto example = std::make_shared<Frame>(
        std::ranges::find(delivery.frames, FrameState::done, &FrameResult::state)->frame);
    example->data = {};
    const Stage::Emit emit = [this, series = delivery.series, description = delivery.description,
                              example](Product product) {
      product.description = description;
      product.example = example;
      post([series, product = std::move(product)](Sink& sink) { sink.product(series, product); });
    };
    Run& run = runs_[delivery.series.get()] = {delivery.description};
    for (std::size_t i = 0; i < run.description->patterns.size(); ++i) {
      const PatternAxes& axes = run.description->patterns[i];
      const AverageConfig average = axes.config.averages();
      if (average.frames > 0) run.on_host.push_back(make_average(axes, i, average.frames, emit));
      if (average.series) run.on_host.push_back(make_average(axes, i, 0, emit));
    }
    const Config& config = delivery.series->config_or(config_);
    if (config.images) run.on_device.push_back(make_images(*config.images, summers_, emit));
    guarded([&] {
      if (!config.xpcs) return;
      if (auto stage = live_g2_.make(config, *delivery.series, delivery.on_device->plan, emit))
        run.on_device.push_back(std::move(stage));
    });
  }

  void pass_on(const Delivery& delivery) {
    post([delivery](Sink& sink) { sink.deliver(delivery); });
    if (!delivery.description) return;
    for (const auto& stage : runs_.at(delivery.series.get()).on_host) stage->add(delivery);
  }

  void close(const Handle& series, const SeriesEnd& end) {
    if (const auto run = runs_.extract(series.get())) {
      for (const auto& stage : run.mapped().on_host) stage->finish(end);
    }
    post([series, end](Sink& sink) { sink.closed(series, end); });
  }

  template <class Action>
  void each(const Stages& stages, Action action) {
    for (const auto& stage : stages) guarded([&] { action(*stage); });
  }

  /// After a failure the device is left alone, and the frames' own results still go on.
  template <class Action>
  void guarded(Action action) {
    try {
      if (!failed_) action();
    } catch (const std::exception& error) {
      failed_ = true;
      fail_(error.what());
    }
  }

  const Config& config_;
  Profile& profile_;
  Outbox& out_;
  std::function<void(std::string_view)> fail_;
  bool failed_ = false;
  ImageSummers summers_;
  LiveG2 live_g2_;
  std::map<const Series*, Run> runs_;
  std::optional<Joiner> joiner_;
};

}  // namespace

bool needs_deriver(const Config& config) {
  return config.late_values || config.images || config.xpcs ||
         std::ranges::any_of(config.integrations,
                             [](const IntegrationConfig& one) { return one.average.has_value(); });
}

std::unique_ptr<Sink> make_deriver(const Config& config, const std::vector<const Device*>& devices,
                                   Profile& profile, Outbox& out,
                                   std::function<void(std::string_view)> fail) {
  return std::make_unique<Deriver>(config, devices, profile, out, std::move(fail));
}

}  // namespace scatterd
