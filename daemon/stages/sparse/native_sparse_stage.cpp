// The sparse route on a CPU. Each core takes a whole sparse frame, and works on one block at a time in its
// cache. If no events are wanted, bright frames come this way too: each core then takes a strip of several
// frames.
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/base/parallel.hpp"
#include "daemon/stages/events/event_bitmap.hpp"
#include "daemon/stages/sparse/bright_frames.hpp"
#include "daemon/stages/sparse/sparse_stage.hpp"

namespace scatterd {
namespace {

/// A frame keeps its events in memory up to this share of its pixels, which is less than its dense form
/// takes. One with more is decoded a second time when they are exported.
constexpr std::size_t pixels_per_kept_event = 16;

/// Bright frames are cut into so many strips, whatever the number of cores, so that their sums are always the
/// same.
constexpr std::size_t strips = 32;

/// Lit pixels lie far apart in the matrix, so with small pages most of them would need a walk of the page
/// table.
PixelMatrix in_huge_pages(PixelMatrix matrix) {
  std::vector<std::uint32_t> records;
  records.reserve(matrix.records.size());
  const auto page = static_cast<std::size_t>(getpagesize());
  void* start = records.data();
  std::size_t bytes = matrix.records.size() * sizeof(std::uint32_t);
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes / page * page, MADV_HUGEPAGE);
  records.assign(matrix.records.begin(), matrix.records.end());
  return {std::move(records), std::move(matrix.totals)};
}

/// The first `size` items are the events. The vectors only grow, so no batch pays for clearing them.
struct FrameEvents {
  std::vector<std::uint32_t> pixels, counts;
  std::size_t size = 0;

  /// Appends those of the lit pixels that `rule` keeps.
  void add(std::span<const LitPixel> lit, const PixelRule rule) {
    if (pixels.size() < size + lit.size()) {
      pixels.resize(size + lit.size());
      counts.resize(size + lit.size());
    }
    std::uint32_t *pixel = pixels.data(), *count = counts.data();
    std::size_t next = size;
    for (const auto [index, bits] : lit) {
      pixel[next] = index;
      count[next] = bits;
      next += rule.keeps(bits) ? 1 : 0;
    }
    size = next;
  }
};

/// A batch worker's memory for the batch in hand.
struct Scratch {
  explicit Scratch(Queue& /*queue*/) {}

  std::vector<FrameEntry> entries;
  std::vector<FrameEvents> events;
  std::vector<std::uint32_t> offsets;
  std::vector<std::vector<float>> curves;  ///< The records of each integration.
};

class NativeSparseStage final : public SparseStage {
 public:
  struct Curve {
    IntegrationConfig config;
    const PixelMatrix& matrix;
  };

  NativeSparseStage(PlanInputs& inputs, std::vector<Curve> integrations)
      : integrations_(std::move(integrations)),
        events_(inputs.config.events),
        profile_(inputs.profile),
        usable_(usable_bits(inputs.mask)),
        dark_(inputs.calibration.images.contains("dark") ? inputs.calibration.images.at("dark")
                                                         : std::make_shared<CorrectionImage>()),
        normalization_(integrations_.empty() ? std::vector<float>() : inputs.prepare_corrections()),
        factors_{inputs.shape, normalization_, dark_->image.values} {
    usable_.resize(usable_.size() + usable_padding / sizeof(std::uint32_t));
  }

  bool takes(const FrameFormat& format, std::size_t encoded_bytes, const Validity& validity) const override {
    return SparseStage::takes(format, events_ ? encoded_bytes : 1, validity);
  }

  // A vector costs the same however few of its lanes have a frame.
  std::size_t most_frames(std::size_t limit) const override {
    return events_ ? limit : std::min<std::size_t>(limit, 16);
  }

  void enqueue(DeviceBatch& batch) const override {
    const Clock::time_point start = Clock::now();
    auto& scratch = batch.workspace.get<Scratch>();
    const std::size_t frames = batch.count();
    scratch.entries.assign(frames, {});
    scratch.events.resize(std::max(frames, scratch.events.size()));
    scratch.curves.resize(integrations_.size());
    for (std::size_t i = 0; i < integrations_.size(); ++i)
      scratch.curves[i].resize(frames * record_floats(i));
    std::vector<std::size_t> sparse, bright;
    for (std::size_t frame = 0; frame < frames; ++frame) {
      const bool by_list = events_ || is_sparse(batch.format, batch.encoded[frame].bytes);
      (by_list ? sparse : bright).push_back(frame);
    }
    parallel_for(sparse.size(), [&](std::size_t i) { reduce_sparse(batch, sparse[i], scratch); });
    for (std::size_t first = 0; first < bright.size(); first += frames_side_by_side())
      reduce_bright(batch,
                    std::span(bright).subspan(first, std::min(frames_side_by_side(), bright.size() - first)),
                    scratch);
    profile_.record_since("reduce_on_host", start);

    batch.entries = scratch.entries;
    for (std::size_t i = 0; i < integrations_.size(); ++i) {
      batch.queue().upload("upload_patterns", scratch.curves[i].data(),
                           scratch.curves[i].size() * sizeof(float),
                           batch.place(integrations_[i].config.name, "intensity").buffer);
    }
    if (!events_) return;
    const std::uint32_t most = most_events(*events_, factors_.shape);
    scratch.offsets.assign(1, 0);
    for (const FrameEntry& entry : scratch.entries)
      scratch.offsets.push_back(scratch.offsets.back() + (entry.events <= most ? entry.events : 0));
    batch.set_lists("events", {scratch.offsets, [this, &batch, &scratch](std::size_t first, std::size_t last,
                                                                         const RaggedLists::Copy& copy) {
                                 for (std::size_t frame = first; frame < last; ++frame) {
                                   if (scratch.offsets[frame + 1] > scratch.offsets[frame])
                                     export_events(batch, frame, scratch,
                                                   scratch.offsets[frame] - scratch.offsets[first], copy);
                                 }
                               }});
  }

 private:
  std::size_t record_floats(std::size_t integration) const {
    return usual_arrays * integrations_[integration].matrix.totals.size();
  }

  PixelRule event_rule(const DeviceBatch& batch) const {
    return rule_for(batch.frames.validity, batch.format.dtype, events_.value_or(EventsConfig()).threshold);
  }

  std::optional<std::uint32_t> scan(const DeviceBatch& batch, std::size_t frame,
                                    const std::function<void(std::span<const LitPixel>)>& take) const {
    const EncodedFrame& encoded = batch.encoded[frame];
    return find_lit_pixels(batch.format, {batch.slot + encoded.offset, encoded.bytes}, encoded.blocks,
                           bytes_of(std::span(usable_)), take);
  }

  std::vector<CurveSums> empty_sums(const DeviceBatch& batch) const {
    const Dtype dtype = batch.format.dtype;
    std::vector<CurveSums> sums;
    sums.reserve(integrations_.size());
    for (const auto& [config, matrix] : integrations_)
      sums.emplace_back(config, matrix, factors_, dtype, rule_for(batch.frames.validity, dtype));
    return sums;
  }

  void finish_frame(const DeviceBatch& batch, std::size_t frame, const std::vector<CurveSums>& sums,
                    std::optional<std::uint32_t> bad_block, Scratch& scratch) const {
    if (bad_block) scratch.entries[frame] = {.fault = Fault::bad_block, .detail = *bad_block};
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i].finish(batch.encoded[frame].monitor, &scratch.curves[i][frame * record_floats(i)]);
  }

  void reduce_bright(const DeviceBatch& batch, std::span<const std::size_t> frames, Scratch& scratch) const {
    const Dtype dtype = batch.format.dtype;
    const std::size_t pixels = factors_.shape.pixels(),
                      strip_pixels = round_up(divide_up(pixels, strips), 8192);
    std::vector<std::vector<BrightFrame>> by_strip(divide_up(pixels, strip_pixels));
    parallel_for(by_strip.size(), [&](std::size_t strip) {
      for (const std::size_t frame : frames) {
        const EncodedFrame& encoded = batch.encoded[frame];
        by_strip[strip].push_back({{dtype, batch.slot + encoded.offset, encoded.blocks}, empty_sums(batch)});
      }
      integrate_side_by_side(by_strip[strip], dtype, rule_for(batch.frames.validity, dtype),
                             bytes_of(std::span(usable_)), strip * strip_pixels,
                             std::min(pixels, (strip + 1) * strip_pixels));
      for (BrightFrame& frame : by_strip[strip]) frame.reader.release();
    });
    for (std::size_t lane = 0; lane < frames.size(); ++lane) {
      std::vector<CurveSums> sums = empty_sums(batch);
      std::optional<std::uint32_t> bad_block;
      for (const std::vector<BrightFrame>& strip : by_strip) {
        for (std::size_t i = 0; i < sums.size(); ++i) sums[i].add(strip[lane].sums[i]);
        if (!bad_block) bad_block = strip[lane].reader.bad_block();
      }
      finish_frame(batch, frames[lane], sums, bad_block, scratch);
    }
  }

  void reduce_sparse(const DeviceBatch& batch, std::size_t frame, Scratch& scratch) const {
    FrameEntry& entry = scratch.entries[frame];
    if (batch.encoded[frame].bytes == 0) {
      entry.fault = Fault::unread;
      return;
    }
    std::vector<CurveSums> sums = empty_sums(batch);
    const PixelRule is_event = event_rule(batch);
    FrameEvents& events = scratch.events[frame];
    events.size = 0;
    std::size_t dropped = 0;
    std::vector<LitPixel> waiting;  // Their part of the matrix is loaded while the next block is decoded.
    const std::optional<std::uint32_t> bad_block = scan(batch, frame, [&](std::span<const LitPixel> lit) {
      for (CurveSums& curve : sums) {
        curve.add(waiting);
        curve.prefetch(lit);
      }
      waiting.assign(lit.begin(), lit.end());
      if (events_) events.add(lit, is_event);
      if (events.size <= factors_.shape.pixels() / pixels_per_kept_event) return;
      dropped += events.size;
      events.size = 0;
    });
    for (CurveSums& curve : sums) curve.add(waiting);
    entry.events = to_u32(dropped + events.size);
    finish_frame(batch, frame, sums, bad_block, scratch);
  }

  void export_events(const DeviceBatch& batch, std::size_t frame, Scratch& scratch, std::size_t to,
                     const RaggedLists::Copy& copy) const {
    FrameEvents& events = scratch.events[frame];
    const auto hand_on = [&] {
      if (events.size == 0) return;
      copy({{.on_host = events.pixels.data()}, {.on_host = events.counts.data()}}, to, events.size);
      to += events.size;
    };
    if (events.size == scratch.entries[frame].events) return hand_on();
    const PixelRule is_event = event_rule(batch);
    scan(batch, frame, [&](std::span<const LitPixel> lit) {
      events.size = 0;
      events.add(lit, is_event);
      hand_on();
    });
  }

  const std::vector<Curve> integrations_;
  const std::optional<EventsConfig> events_;
  Profile& profile_;
  std::vector<std::uint32_t> usable_;
  const std::shared_ptr<const CorrectionImage> dark_;
  const std::vector<float> normalization_;
  const PixelFactors factors_;
};

}  // namespace

std::unique_ptr<const SparseStage> make_native_sparse_stage(PlanInputs& inputs) {
  std::vector<NativeSparseStage::Curve> integrations;
  for (const IntegrationConfig& integration : inputs.config.integrations) {
    const PixelMatrix& matrix = inputs.part(pixel_matrix_checksum(inputs, integration), [&] {
      return in_huge_pages(make_pixel_matrix(inputs, integration));
    });
    if (matrix.records.empty()) return nullptr;
    integrations.push_back({integration, matrix});
  }
  return std::make_unique<NativeSparseStage>(inputs, std::move(integrations));
}

}  // namespace scatterd
