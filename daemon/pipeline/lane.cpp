#include "daemon/pipeline/lane.hpp"

namespace scatterd {
namespace {

constexpr std::size_t large_results = 2;
constexpr std::size_t small_results = 32;  // together as large as one of the others
constexpr std::size_t event_bytes = 2 * sizeof(std::uint32_t);

}  // namespace

Lane::Lane(const Device& device, const Budget& budget, Profile& profile)
    : budget_(budget),
      queue_(device, profile),
      decoder_(queue_),
      integrator_(queue_),
      compactor_(queue_, to_u32(budget.result_bytes / event_bytes)) {
  for (std::size_t i = 0; i < large_results; ++i)
    large_results_.add(std::make_unique<Pinned>(device, budget.result_bytes));
  for (std::size_t i = 0; i < small_results; ++i) {
    small_results_.add(std::make_unique<Pinned>(device, budget.result_bytes / small_results));
  }
}

void Lane::reserve(const Job& job) {
  const std::size_t frames = budget_.frames_in_batch(job.format);
  decoder_.reserve(job.format.encoding == Encoding::raw ? 0 : budget_.slot_bytes,
                   frames * padded(job.format.decoded_bytes()));
  for (const Integration& integration : job.plan->integrations) integrator_.reserve(integration, frames);
  patterns_.reserve(queue_.device(), frames * job.plan->pattern_bytes());
}

void Lane::reduce(const Batch& batch, const std::function<void(Piece)>& emit) {
  const Plan& plan = *batch.job.plan;
  reserve(batch.job);
  const DenseFrames& dense = decoder_.frames();
  event_offsets_ = {};
  queue_.in_turn([&] {
    decoder_.decode(batch.job.format, batch.slot->data(), batch.encoded);
    integrate(dense, batch.job);
    if (plan.events)
      event_offsets_ = compactor_.compact(dense, batch.job.validity, *plan.events, plan.usable);
  });
  table_ = decoder_.download_table();
  if (plan.events) queue_.wait();  // only then is the size of the results known

  for (std::size_t first = 0, last = 0; first < dense.count; first = last) {
    for (++last; last < dense.count && bytes_of(plan, first, last + 1) <= budget_.result_bytes;) ++last;
    emit(download(dense, batch, first, last));
  }
}

/// The device's patterns are a block for each integration, one after the other.
void Lane::integrate(const DenseFrames& dense, const Job& job) {
  std::size_t offset = 0;
  for (const Integration& integration : job.plan->integrations) {
    integrator_.integrate(dense, job.validity, job.plan->corrections, integration, patterns_, offset);
    offset += dense.count * integration.pattern_bytes();
  }
}

std::size_t Lane::bytes_of(const Plan& plan, std::size_t first, std::size_t last) const {
  const std::size_t events = plan.events ? event_offsets_[last] - event_offsets_[first] : 0;
  return (last - first) * plan.pattern_bytes() + events * event_bytes;
}

std::uint8_t* Lane::take_memory(std::size_t bytes, Piece& piece) {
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

Piece Lane::download(const DenseFrames& dense, const Batch& batch, std::size_t first, std::size_t last) {
  const Plan& plan = *batch.job.plan;
  Piece piece{.first = first};
  std::uint8_t* memory = take_memory(bytes_of(plan, first, last), piece);
  std::size_t block = 0;
  for (const Integration& integration : plan.integrations) {
    const std::size_t row = integration.pattern_bytes();
    queue_.download("download_patterns", patterns_, block + first * row, (last - first) * row, memory);
    piece.patterns.push_back({reinterpret_cast<const float*>(memory), integration.bins});
    memory += (last - first) * row;
    block += dense.count * row;
  }
  auto* pixels = reinterpret_cast<std::uint32_t*>(memory);
  std::uint32_t* counts = plan.events ? pixels + (event_offsets_[last] - event_offsets_[first]) : nullptr;
  if (plan.events) compactor_.download(dense, first, last, pixels, counts);
  queue_.wait();

  piece.frames.reserve(last - first);
  for (std::size_t i = first; i < last; ++i) {
    FrameResult& result =
        piece.frames.emplace_back(FrameResult{.frame = batch.members[i].frame, .row = i - first});
    if (table_[i].fault != Fault::none) {
      result.state = FrameState::corrupt;
      if (result.frame.error.empty()) result.frame.error = describe_fault(table_[i], batch.job.format);
    } else if (plan.events) {
      const std::size_t start = event_offsets_[i] - event_offsets_[first];
      const std::size_t events = event_offsets_[i + 1] - event_offsets_[i];
      result.event_pixels = {pixels + start, events};
      result.event_counts = {counts + start, events};
      result.events_left_out = events != table_[i].events;
    }
  }
  return piece;
}

}  // namespace scatterd
