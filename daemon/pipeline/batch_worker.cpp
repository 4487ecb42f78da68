#include "daemon/pipeline/batch_worker.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "daemon/stages/analysis.hpp"
#include "daemon/stages/decode/decoder.hpp"

namespace scatterd {
namespace {

constexpr std::size_t large_results = 2;
constexpr std::size_t small_results = 32;  // Together they are as large as one of the others.
/// Before the first frame, a list is taken to have an item for one in so many pixels.
constexpr std::size_t usual_pixels_per_item = 64;

/// Every array in a block of results starts at a multiple of the largest column type.
std::size_t aligned(std::size_t bytes) {
  return round_up(bytes, sizeof(double));
}

std::string_view download_name(const ColumnGroup& group) {
  switch (group.topic) {
    case Topic::pattern:
      return "download_patterns";
    case Topic::events:
      return "download_events";
    case Topic::values:
      return "download_values";
    default:
      return "download_columns";
  }
}

bool records_go_to_host(const BatchSpec& spec, const ColumnGroup& group) {
  return !spec.stays_on_device || std::ranges::any_of(group.columns, [](const Column& column) {
    return !column.ragged && column.shape.empty();
  });
}

}  // namespace

BatchWorker::BatchWorker(const Device& device, const BatchLimits& limits, Profile& profile)
    : limits_(limits), workspace_(device, profile) {
  frames_loan_.add(std::make_unique<bool>());
  for (std::size_t i = 0; i < large_results; ++i) large_results_.add(std::make_unique<Pinned>());
  for (std::size_t i = 0; i < small_results; ++i) small_results_.add(std::make_unique<Pinned>());
}

void BatchWorker::prepare(const BatchSpec& spec, std::size_t slot_bytes, std::uint64_t batches) {
  reserve(spec, slot_bytes);
  std::size_t bytes = 0;
  for (const ColumnGroup& group : spec.plan->columns(spec.format.dtype))
    bytes += spec.most_frames *
             (group.record_bytes() + group.item_bytes() * spec.format.shape.pixels() / usual_pixels_per_item);
  std::vector<std::shared_ptr<Pinned>> taken;
  while (taken.size() < std::min<std::uint64_t>(large_results, batches)) taken.push_back(borrow_block(bytes));
}

// A block grows to a power of two, since pinning memory is slow.
std::shared_ptr<Pinned> BatchWorker::borrow_block(std::size_t bytes) {
  const bool is_small = bytes <= limits_.result_bytes / small_results;
  std::shared_ptr<Pinned> block = (is_small ? small_results_ : large_results_).borrow();
  block->reserve(
      workspace_.queue().device(),
      std::min(std::bit_ceil(bytes | 4096), limits_.result_bytes / (is_small ? small_results : 1)));
  return block;
}

void BatchWorker::reserve(const BatchSpec& spec, std::size_t slot_bytes) {
  const std::size_t frames = spec.most_frames;
  if (!spec.takes_shortcut)
    workspace_.get<Decoder>().reserve(spec.format.encoding == Encoding::raw ? 0 : slot_bytes,
                                      frames * padded(spec.format.decoded_bytes()));
  for (const Stage* stage : spec.steps()) stage->reserve(workspace_, frames);
  const std::vector<ColumnGroup>& groups = spec.plan->columns(spec.format.dtype);
  groups_.resize(groups.size());
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups_[i] = {&groups[i], groups_[i].records};
    groups_[i].records.reserve(workspace_.queue().device(), frames * groups[i].record_bytes());
  }
}

void BatchWorker::reduce(const Batch& batch, const std::function<void(BatchResults)>& emit) {
  const Plan& plan = *batch.spec.plan;
  Queue& queue = workspace_.queue();
  const std::shared_ptr<const void> loan = frames_loan_.borrow();
  reserve(batch.spec, batch.slot->bytes());
  DeviceBatch on_device{workspace_,
                        batch.spec.format,
                        batch.slot->data(),
                        batch.encoded,
                        plan.pixels,
                        groups_,
                        {.validity = batch.spec.validity}};
  // Other workers wait while this one has its turn, so what needs no turn comes before it.
  if (!queue.device().info().is_cpu()) workspace_.get<Decoder>().list_blocks(batch.encoded);
  queue.in_turn([&] {
    for (const Stage* stage : batch.spec.steps()) stage->enqueue(on_device);
  });
  // The analysis has few work-items, so it needs no turn: it runs beside the next batch's kernels.
  if (const auto& analysis = plan.description->analysis; analysis && !analysis->is_deferred) {
    const auto value_of = [&](std::size_t frame, std::size_t index) {
      const std::vector<double>& values = batch.members[frame].frame.values;
      return index < values.size() ? values[index] : no_value;
    };
    analysis->enqueue({workspace_, groups_, on_device.count(), value_of});
  }
  const std::span<const FrameEntry> entries =
      on_device.entries.empty() ? workspace_.get<Decoder>().download_table() : on_device.entries;
  // The size of ragged columns is only known when the device is done.
  if (std::ranges::any_of(groups_, [](const GroupOnDevice& one) { return one.group->has_ragged(); }))
    queue.wait();

  for (Range range{0, 0}; range.last < entries.size();) {
    range = {range.last, entries.size()};
    if (host_bytes(batch.spec, range) > limits_.result_bytes) {
      range.last = range.first + 1;
      while (range.last < entries.size() &&
             host_bytes(batch.spec, {range.first, range.last + 1}) <= limits_.result_bytes)
        ++range.last;
    }
    BatchResults results = download(batch, entries, range);
    if (plan.keeps_frames) {
      results.on_device = std::make_shared<FramesOnDevice>(
          FramesOnDevice{&queue.device(), on_device.frames, plan.pixels, range.first, loan});
    }
    emit(std::move(results));
  }
}

std::size_t BatchWorker::host_bytes(const BatchSpec& spec, Range range) const {
  const std::size_t rows = range.last - range.first;
  std::size_t bytes = 0;
  for (const auto& [group, records, has_records, lists] : groups_) {
    if (records_go_to_host(spec, *group)) bytes += aligned(rows * group->record_bytes());
    if (group->has_ragged()) bytes += (rows + 1) * sizeof(std::uint64_t);
    for (const Column& column : group->columns) {
      if (column.ragged && !spec.stays_on_device)
        bytes += aligned((lists.offsets[range.last] - lists.offsets[range.first]) * column.cell_bytes());
    }
  }
  return bytes;
}

std::uint8_t* BatchWorker::borrow_memory(std::size_t bytes, BatchResults& results) {
  std::shared_ptr<Pinned> loan = borrow_block(bytes);
  if (bytes <= loan->bytes()) {
    results.memory = loan;
    return loan->data();
  }
  // This is one frame with more results than any block holds. It keeps a block all the same, which bounds the
  // number of such frames on their way to the sinks.
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<Pinned>, std::vector<std::uint8_t>>>(loan, bytes);
  results.memory = both;
  return both->second.data();
}

void BatchWorker::queue_downloads(const BatchSpec& spec, Range range, BatchResults& results) {
  Queue& queue = workspace_.queue();
  const std::size_t rows = range.last - range.first;
  std::uint8_t* unused = borrow_memory(host_bytes(spec, range), results);
  const auto take = [&](std::size_t bytes) { return std::exchange(unused, unused + aligned(bytes)); };

  for (const GroupOnDevice& from : groups_) {
    const ColumnGroup& group = *from.group;
    GroupResults& to = results.groups.emplace_back(GroupResults{&group});
    BatchResults::KeptGroup kept{from.records};
    if (records_go_to_host(spec, group)) {
      const std::size_t record = group.record_bytes();
      std::uint8_t* records = take(rows * record);
      to.records = records;
      if (from.has_records)
        queue.download(download_name(group), from.records, range.first * record, rows * record, records);
    }
    if (group.has_ragged()) {
      auto* offsets = reinterpret_cast<std::uint64_t*>(take((rows + 1) * sizeof(std::uint64_t)));
      for (std::size_t row = 0; row <= rows; ++row)
        offsets[row] = from.lists.offsets[range.first + row] - from.lists.offsets[range.first];
      to.offsets = offsets;
      std::vector<std::size_t> item_bytes;
      for (const Column& column : group.columns) {
        if (!column.ragged) continue;
        const std::size_t bytes = offsets[rows] * item_bytes.emplace_back(column.cell_bytes());
        to.lists.push_back(spec.stays_on_device ? nullptr : take(bytes));
        if (spec.stays_on_device) kept.lists.emplace_back().reserve(queue.device(), bytes);
      }
      from.lists.export_items(range.first, range.last, [&](auto lists, std::size_t start, std::size_t items) {
        for (std::size_t i = 0; i < item_bytes.size(); ++i) {
          const auto& [list, on_host] = lists.begin()[i];
          const std::size_t offset = start * item_bytes[i], bytes = items * item_bytes[i];
          if (spec.stays_on_device && list != nullptr) {
            queue.gather("keep_lists", *list, {0, bytes}, kept.lists[i], offset);
          } else if (spec.stays_on_device) {
            queue.upload("keep_lists", on_host, bytes, kept.lists[i], offset);
            queue.wait();
          } else if (auto* target = const_cast<std::uint8_t*>(to.lists[i]) + offset; list != nullptr) {
            queue.download(download_name(group), *list, 0, bytes, target);
          } else {
            std::memcpy(target, on_host, bytes);
          }
        }
      });
    }
    if (spec.stays_on_device) results.kept.push_back(std::move(kept));
  }
}

BatchResults BatchWorker::download(const Batch& batch, std::span<const FrameEntry> entries, Range range) {
  BatchResults results{.first = range.first};
  queue_downloads(batch.spec, range, results);
  results.frames.reserve(range.last - range.first);
  for (std::size_t i = range.first; i < range.last; ++i)
    results.frames.push_back({.frame = batch.members[i].frame, .row = i - range.first});
  workspace_.queue().wait();

  const HostRows rows{entries.subspan(range.first, results.frames.size()), results.groups};
  for (const auto& stage : batch.spec.plan->stages) stage->finish(rows);
  for (ReducedFrame& reduced : results.frames) {
    const FrameEntry& entry = rows.entries[reduced.row];
    if (entry.fault == Fault::none) {
      reduced.bad_monitor = !std::isnormal(batch.encoded[range.first + reduced.row].monitor);
    } else {
      reduced.state = FrameState::corrupt;
      if (reduced.frame.error.empty()) reduced.frame.error = describe_fault(entry, batch.spec.format);
    }
  }
  return results;
}

}  // namespace scatterd
