#include "daemon/stages/xpcs/live_g2.hpp"

#include <bit>
#include <cstring>

#include "daemon/base/log.hpp"
#include "daemon/stages/images/image_sum.hpp"
#include "daemon/stages/xpcs/decay_fit.hpp"
#include "daemon/stages/xpcs/multi_tau.hpp"
#include "daemon/stages/xpcs/summed_events.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

/// A correlator, and the plan's description that it was made for.
struct Correlator {
  std::shared_ptr<const ReductionInfo> description;
  std::shared_ptr<MultiTau> multi_tau;
};

/// Correlators are kept for the next series, since their memory takes long to get.
struct Correlators {
  explicit Correlators(Queue& /*queue*/) {}
  std::array<Correlator, most_correlators> all;
};

class LiveG2 final : public Accumulator {
 public:
  LiveG2(const AccumulatorInputs& inputs, ImageSummer& summer, Correlator correlator)
      : summer_(summer),
        config_(inputs.config.xpcs.value()),
        threshold_(inputs.config.events.value().threshold),
        frame_time_(config_.frame_time_or(inputs.first.series->announcement.frame_time)),
        correlator_(std::move(correlator)),
        pixels_(inputs.first.on_device->pixels),
        series_(quoted_text(inputs.first.series->name)),
        emit_(inputs.emit) {
    correlator_.multi_tau->start([this](std::uint64_t first, std::uint32_t present, const LagSums& sums) {
      give_sums(first, present, sums);
    });
  }

  void add(const SeriesResults& results) override {
    const FramesOnDevice& from = *results.on_device;
    std::vector<std::size_t> rows;
    std::vector<MultiTau::Member> members;
    for (const ReducedFrame& result : results.frames) {
      if (result.state != FrameState::done) continue;
      rows.push_back(result.row);
      members.push_back({result.frame.id, to_u32(from.first + result.row)});
    }
    summer_.add(image_, from, rows, threshold_);
    const std::uint64_t late_before = correlator_.multi_tau->late();
    correlator_.multi_tau->add(from.frames.dense,
                               rule_for(from.frames.validity, from.frames.dense.dtype, threshold_), members);
    results.series->shortfalls.left_out += correlator_.multi_tau->late() - late_before;
    changed_ = true;
    tick();
  }

  void tick() override {
    if (changed_ && seconds_since(given_) >= config_.publish_s) give_g2(correlator_.multi_tau->length());
  }

  void finish(const SeriesEnd& end) override {
    correlator_.multi_tau->finish();
    SummedEvents summed = give_image();
    const std::vector<std::uint64_t> hot = summed.take_hot_pixels(config_.hot_factor);
    if (!hot.empty()) {
      log_warning(
          "the g2 of series {} includes {}. Add them to corrections.mask; for this series, use scatter "
          "correlate --leave-out-hot",
          series_, hot_pixels_text(hot));
    }
    if (const std::string uneven = summed.uneven_regions(correlator_.multi_tau->blocks()); !uneven.empty())
      log_warning("in series {}, {}. Raise xpcs.static_bins, or mask what is not the sample's", series_,
                  uneven);
    give_g2(end.length, &hot);
  }

 private:
  SummedEvents give_image() {
    const ReductionInfo& description = *correlator_.description;
    std::vector<float> sums(description.shape.pixels());
    std::vector<std::uint32_t> lit(sums.size());
    summer_.queue().download("download_image", image_.counts, 0, lit.size() * sizeof lit[0], lit.data());
    summer_.queue().wait();
    DerivedResult image{.group = "xpcs/data"};
    summer_.take(image_, description.shape, pixels_, ImageSummer::Form::raw, image);
    std::memcpy(sums.data(), image.arrays.at(0).bytes.data(), sums.size() * sizeof sums[0]);
    emit_(std::move(image));
    return {description, std::move(sums), std::move(lit)};
  }

  void give_sums(std::uint64_t first, std::uint32_t present, const LagSums& sums) const {
    std::vector<double> rows;
    rows.reserve(std::bit_width(present) * sums.blocks().regions());
    for (std::size_t point = 0; present >> point != 0; ++point) {
      for (std::size_t region = 0; region < sums.blocks().regions(); ++region) {
        rows.push_back((present >> point & 1) != 0 ? sums.region_sum(region, point) : no_value);
      }
    }
    DerivedResult derived{.group = "xpcs/frames", .row = first};
    derived.add("region_sums", std::move(rows));
    emit_(std::move(derived));
  }

  /// The hot pixels are known only at the series' end.
  void give_g2(std::uint64_t length, const std::vector<std::uint64_t>* hot = nullptr) {
    MultiTau& multi_tau = *correlator_.multi_tau;
    const Regions& regions = correlator_.description->regions;
    const G2 g2 = multi_tau.g2();
    DerivedResult published{.topic = Topic::g2, .group = "xpcs/data"};
    published.add("lags", g2.lags);
    published.add("g2", g2.values, {regions.count, g2.lags.size()});
    published.add("g2_err", g2.errors, {regions.count, g2.lags.size()});
    std::vector<double> seconds;
    seconds.reserve(g2.lags.size());
    for (const std::uint64_t lag : g2.lags)
      seconds.push_back(static_cast<double>(lag) * frame_time_.value_or(no_value));
    if (frame_time_) published.add("lag_times", std::move(seconds));
    if (!regions.radial.empty()) published.add("radial", regions.radial);
    published.add("frames_used", std::vector{multi_tau.used()});
    published.add("frames_late", std::vector{multi_tau.late()});
    published.add("frames_missing", std::vector{length - multi_tau.used() - multi_tau.late()});
    if (config_.fit)
      add_fit_arrays(published, fit_decays(g2, multi_tau.blocks(), *config_.fit, frame_time_.value_or(1)));
    if (hot != nullptr) published.add("hot_pixels", *hot, {hot->size() / 2, 2});
    emit_(std::move(published));

    DerivedResult written{.group = "xpcs/data"};
    written.add("g2_by_lag", by_lag(g2.values, g2.lags.size()));
    written.add("g2_err_by_lag", by_lag(g2.errors, g2.lags.size()));
    emit_(std::move(written));
    changed_ = false;
    given_ = Clock::now();
  }

  ImageSummer& summer_;
  const XpcsConfig& config_;
  double threshold_;
  std::optional<double> frame_time_;
  Correlator correlator_;
  PixelBuffers pixels_;
  std::string series_;  ///< Its name, as the log gives it.
  Emit emit_;
  ImageSum image_;
  bool changed_ = false;
  Clock::time_point given_ = Clock::now();
};

}  // namespace

Accumulators make_live_g2(const AccumulatorInputs& inputs) {
  const SeriesResults& first = inputs.first;
  Workspace& workspace = inputs.workspace(*first.on_device->device);
  auto& correlators = workspace.get<Correlators>().all;
  const auto free = std::ranges::find_if(
      correlators, [](const Correlator& kept) { return kept.multi_tau.use_count() <= 1; });
  if (free == correlators.end()) {
    log_error("series {} gets no live g2, since {} others are being correlated; use scatter correlate",
              quoted_text(first.series->name), correlators.size());
    ++first.series->shortfalls.left_out;
    return {};
  }
  if (free->description != first.description) {
    *free = {};  // The old one's memory is freed before the new one takes its own.
    *free = {first.description, std::make_shared<MultiTau>(workspace.queue(), first.description->regions,
                                                           inputs.config.xpcs.value())};
  }
  Accumulators made;
  made.push_back(std::make_unique<LiveG2>(inputs, workspace.get<ImageSummer>(), *free));
  return made;
}

}  // namespace scatterd
