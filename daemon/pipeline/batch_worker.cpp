#include "daemon/pipeline/batch_worker.hpp"

#include <cmath>

namespace scatterd {
namespace {

constexpr std::size_t large_results = 2;
constexpr std::size_t small_results = 32;  // together as large as one of the others
constexpr std::size_t event_bytes = 2 * sizeof(std::uint32_t);

/// Set if the integration gives the background of the peaks.
std::optional<double> peak_sigmas(const Plan& plan, const Integration& integration) {
  if (!plan.events || !plan.events->peaks || plan.events->peaks->integration != integration.config.name)
    return std::nullopt;
  return plan.events->peaks->sigmas;
}

}  // namespace

BatchWorker::BatchWorker(const Device& device, const BatchLimits& budget, Profile& profile)
    : budget_(budget),
      queue_(device, profile),
      decoder_(queue_),
      operator_(queue_),
      integrator_(queue_),
      compactor_(queue_, to_u32(budget.result_bytes / event_bytes)) {
  frames_lent_.add(std::make_unique<bool>());
  for (std::size_t i = 0; i < large_results; ++i)
    large_results_.add(std::make_unique<Pinned>(device, budget.result_bytes));
  for (std::size_t i = 0; i < small_results; ++i) {
    small_results_.add(std::make_unique<Pinned>(device, budget.result_bytes / small_results));
  }
}

void BatchWorker::reserve(const BatchSpec& job) {
  const std::size_t frames = job.most_frames;
  decoder_.reserve(job.format.encoding == Encoding::raw ? 0 : budget_.slot_bytes,
                   frames * padded(job.format.decoded_bytes()));
  for (const Integration& integration : job.plan->integrations) integrator_.reserve(integration, frames);
  patterns_.reserve(queue_.device(), frames * job.plan->pattern_bytes());
  numbers_.reserve(queue_.device(), frames * job.plan->computed_values * sizeof(double));
  host_numbers_.reserve(queue_.device(), numbers_.bytes());
}

void BatchWorker::reduce(const Batch& batch, const std::function<void(BatchResults)>& emit) {
  const Plan& plan = *batch.job.plan;
  const std::shared_ptr<const void> loan = frames_lent_.borrow();
  reserve(batch.job);
  queue_.in_turn([&] { enqueue(batch); });
  const std::size_t count = frames_.dense.count;
  table_ = decoder_.download_table();
  queue_.download("download_values", numbers_, 0, count * plan.computed_values * sizeof(double),
                  host_numbers_.data());
  if (plan.events) queue_.wait();  // only then is the size of the results known

  for (std::size_t first = 0, last = 0; first < count; first = last) {
    for (++last; last < count && bytes_of(plan, first, last + 1) <= budget_.result_bytes;) ++last;
    BatchResults piece = download(batch, first, last);
    if (plan.lends_frames)
      piece.on_device =
          std::make_shared<FramesOnDevice>(FramesOnDevice{frames_, batch.job.plan, first, loan});
    emit(std::move(piece));
  }
}

void BatchWorker::enqueue(const Batch& batch) {
  const Plan& plan = *batch.job.plan;
  frames_ = {decoder_.decode(batch.job.format, batch.slot->data(), batch.encoded), batch.job.validity};
  if (plan.operations) {
    frames_ = operator_.apply(*plan.operations, frames_, plan.operands);
    operator_.measure(*plan.operations, frames_, plan.operands, plan.usable,
                      {numbers_, 0, plan.computed_values});
  }
  integrate(plan);
  compact(plan);
}

/// The device's patterns are a block for each integration, one after the other.
void BatchWorker::integrate(const Plan& plan) {
  PatternPlace place{patterns_};
  NumberPlace areas{numbers_, to_u32(plan.operations ? plan.operations->scalars.size() : 0),
                    plan.computed_values};
  for (const Integration& integration : plan.integrations) {
    integrator_.integrate(frames_.dense, frames_.validity, plan.corrections, integration, place,
                          peak_sigmas(plan, integration));
    integrator_.measure_windows(integration, frames_.dense.count, place, areas);
    place.offset += frames_.dense.count * integration.pattern_bytes();
    areas.first += to_u32(integration.config.windows.size());
  }
}

void BatchWorker::compact(const Plan& plan) {
  event_offsets_ = {};
  if (!plan.events) return;
  std::optional<PeakCuts> peaks;
  for (const Integration& integration : plan.integrations) {
    if (!peak_sigmas(plan, integration)) continue;
    peaks.emplace(PeakCuts{plan.corrections.dark, plan.corrections.normalization, integration.bin_of_pixel,
                           integrator_.cuts(), integration.bins});
  }
  event_offsets_ = compactor_.compact(frames_.dense, frames_.validity, *plan.events, plan.usable,
                                      peaks ? &*peaks : nullptr);
}

void BatchWorker::add_values(const Plan& plan, std::size_t index, Frame& frame) const {
  if (plan.computed_values == 0 && !plan.has_fill_factor) return;
  frame.values.resize(plan.given_values, no_value);
  const double* computed = host_numbers_.data<double>() + index * plan.computed_values;
  frame.values.insert(frame.values.end(), computed, computed + plan.computed_values);
  if (!plan.has_fill_factor) return;
  const std::size_t usable = plan.description->shape.pixels() - plan.description->masked_pixels.size();
  frame.values.push_back(table_[index].events / static_cast<double>(usable));
}

std::size_t BatchWorker::bytes_of(const Plan& plan, std::size_t first, std::size_t last) const {
  const std::size_t events = plan.events ? event_offsets_[last] - event_offsets_[first] : 0;
  return (last - first) * plan.pattern_bytes() + events * event_bytes;
}

std::uint8_t* BatchWorker::take_memory(std::size_t bytes, BatchResults& piece) {
  std::shared_ptr<Pinned> loan =
      (bytes <= budget_.result_bytes / small_results ? small_results_ : large_results_).borrow();
  if (bytes <= loan->bytes()) {
    piece.memory = loan;
    return loan->data();
  }
  // One frame with more than any block holds. It keeps a block all the same, which bounds their number.
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<Pinned>, std::vector<std::uint8_t>>>(loan, bytes);
  piece.memory = both;
  return both->second.data();
}

void BatchWorker::download_arrays(const Plan& plan, std::size_t first, std::size_t last,
                                  BatchResults& piece) {
  std::uint8_t* memory = take_memory(bytes_of(plan, first, last), piece);
  std::size_t block = 0;
  for (const Integration& integration : plan.integrations) {
    const std::size_t row = integration.pattern_bytes();
    queue_.download("download_patterns", patterns_, block + first * row, (last - first) * row, memory);
    piece.patterns.push_back({reinterpret_cast<const float*>(memory), integration.bins, integration.arrays});
    memory += (last - first) * row;
    block += frames_.dense.count * row;
  }
  if (!plan.events) return;
  auto* pixels = reinterpret_cast<std::uint32_t*>(memory);
  std::uint32_t* counts = pixels + (event_offsets_[last] - event_offsets_[first]);
  compactor_.download(frames_.dense, first, last, pixels, counts);
  for (std::size_t i = first; i < last; ++i) {
    const std::size_t start = event_offsets_[i] - event_offsets_[first];
    const std::size_t events = event_offsets_[i + 1] - event_offsets_[i];
    piece.frames[i - first].event_pixels = {pixels + start, events};
    piece.frames[i - first].event_counts = {counts + start, events};
  }
}

void BatchWorker::keep_arrays(const Plan& plan, std::size_t first, std::size_t last, DeviceResults& kept) {
  kept.patterns = patterns_;
  std::size_t block = 0;
  for (const Integration& integration : plan.integrations) {
    kept.pattern_offsets.push_back(block + first * integration.pattern_bytes());
    block += frames_.dense.count * integration.pattern_bytes();
  }
  if (!plan.events) return;
  compactor_.keep(frames_.dense, first, last, kept.pixels, kept.counts);
  for (std::size_t i = first; i < last; ++i)
    kept.event_lengths.push_back(event_offsets_[i + 1] - event_offsets_[i]);
}

BatchResults BatchWorker::download(const Batch& batch, std::size_t first, std::size_t last) {
  const Plan& plan = *batch.job.plan;
  BatchResults piece{.first = first};
  piece.frames.reserve(last - first);
  for (std::size_t i = first; i < last; ++i)
    piece.frames.push_back({.frame = batch.members[i].frame, .row = i - first});
  batch.job.stays_on_device ? keep_arrays(plan, first, last, piece.kept)
                            : download_arrays(plan, first, last, piece);
  queue_.wait();

  for (std::size_t i = first; i < last; ++i) {
    ReducedFrame& result = piece.frames[i - first];
    if (table_[i].fault != Fault::none) {
      result.state = FrameState::corrupt;
      if (result.frame.error.empty()) result.frame.error = describe_fault(table_[i], batch.job.format);
      continue;
    }
    result.bad_monitor = !std::isnormal(batch.encoded[i].monitor);
    add_values(plan, i, result.frame);
    result.events_left_out = plan.events && event_offsets_[i + 1] - event_offsets_[i] != table_[i].events;
  }
  return piece;
}

}  // namespace scatterd
