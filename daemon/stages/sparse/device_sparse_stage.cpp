// The sparse route on a GPU; kernels/sparse/blocks.cl has the algorithm and the layout of the buffers.
#include <algorithm>
#include <bit>

#include "daemon/base/hash.hpp"
#include "daemon/stages/decode/decoder.hpp"
#include "daemon/stages/events/event_bitmap.hpp"
#include "daemon/stages/sparse/device_curves.hpp"
#include "daemon/stages/sparse/sparse_stage.hpp"

namespace scatterd {
namespace {

constexpr std::size_t word = sizeof(std::uint32_t);
/// The groups of sparse_gather divide a frame into so many shares, of at least so many blocks each.
constexpr std::size_t most_shares = 32, least_share = 32;

enum class Destination : std::uint32_t { nowhere, pool, window };

/// What one launch does, as the kernels read it.
struct Job {
  std::uint32_t dtype = 0;
  std::uint32_t is_event_stream = 0;  ///< Otherwise the blocks are bitshuffle-LZ4.
  std::uint32_t batch_frames = 0;
  std::uint32_t first_frame = 0, frames = 0, most_blocks = 0;
  Destination destination = Destination::nowhere;  ///< Of the events.
  std::uint32_t window_start = 0;
  std::uint32_t room = 0;         ///< The events that the pool holds, and the window too.
  std::uint32_t most_events = 0;  ///< A frame with more is left out of the list.
  PixelRule valid, is_event;
};

struct EventArrays {
  Buffer pixels, counts;
};

/// A batch worker's memory, and what it knows of the batch in hand.
struct Scratch {
  explicit Scratch(Queue& /*queue*/) {}

  DeviceBlocks blocks;
  Job job;
  Buffer sums;
  bool sums_are_zero = false;  ///< The kernel that reads the sums leaves them so.
  Buffer runs, places;
  EventArrays pool, window;
  bool holds_first_window = false;
};

class DeviceSparseStage final : public SparseStage {
 public:
  DeviceSparseStage(const PlanInputs& inputs, cl::Program program, DeviceCurves curves)
      : program_(std::move(program)),
        curves_(std::move(curves)),
        events_(inputs.config.events),
        room_(events_ ? to_u32(inputs.result_bytes / (2 * word)) : 0) {
    for (const IntegrationConfig& integration : inputs.config.integrations)
      names_.push_back(integration.name);
  }

  void reserve(Workspace& workspace, std::size_t frames) const override {
    const Device& device = workspace.queue().device();
    auto& scratch = workspace.get<Scratch>();
    if (scratch.sums.bytes() < frames * curves_.sum_bytes()) scratch.sums_are_zero = false;
    scratch.sums.reserve(device, frames * curves_.sum_bytes());
    if (!events_) return;
    for (EventArrays* arrays : {&scratch.pool, &scratch.window}) {
      arrays->pixels.reserve(device, room_ * word);
      arrays->counts.reserve(device, room_ * word);
    }
  }

  StageMemory memory(std::size_t frames) const override {
    const std::size_t sums = frames * curves_.sum_bytes(), array = room_ * word;
    return {.shared = curves_.records.bytes() + curves_.totals.bytes(),
            .working = sums + 4 * array,
            .largest = std::max(sums, array)};
  }

  void enqueue(DeviceBatch& batch) const override {
    reserve(batch.workspace, batch.count());
    Queue& queue = batch.queue();
    auto& scratch = batch.workspace.get<Scratch>();
    scratch.blocks = batch.workspace.get<Decoder>().upload_blocks(batch.format, batch.slot, batch.encoded,
                                                                  offsets_bytes(batch.count()));
    const Validity& validity = batch.frames.validity;
    const Dtype dtype = batch.format.dtype;
    const EventsConfig events = events_.value_or(EventsConfig());
    scratch.job = {.dtype = static_cast<std::uint32_t>(dtype),
                   .is_event_stream = batch.format.encoding == Encoding::events,
                   .batch_frames = batch.count(),
                   .frames = batch.count(),
                   .most_blocks = scratch.blocks.most,
                   .destination = events_ ? Destination::pool : Destination::nowhere,
                   .room = room_,
                   .most_events = most_events(events, batch.format.shape),
                   .valid = rule_for(validity, dtype),
                   .is_event = rule_for(validity, dtype, events.threshold)};
    if (events_) reserve_runs(queue.device(), scratch);
    if (!std::exchange(scratch.sums_are_zero, false)) queue.clear(scratch.sums, 0, scratch.sums.bytes());
    decode(batch, scratch, scratch.job);
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const DeviceCurve& curve = curves_.each[i];
      const ColumnPlace patterns = batch.place(names_[i], "intensity");
      queue.run_from(program_, "sparse_curves",
                     {divide_up(curve.bins, queue.device().tuning().map_lanes), batch.count()},
                     scratch.blocks.table, curve, curves_.bins, scratch.sums, curves_.totals, patterns.buffer,
                     patterns.first<float>(), patterns.step<float>());
    }
    scratch.sums_are_zero = true;
    if (events_) list_events(batch, scratch);
  }

 private:
  /// The offsets of the frames and the room that was asked of the pool follow the entries in the table. They
  /// travel with it, since each further copy costs the host more time than it does the device.
  static std::size_t offsets_bytes(std::size_t frames) { return (frames + 2) * word; }

  static const std::uint32_t* host_offsets(const DeviceBlocks& blocks) {
    return reinterpret_cast<const std::uint32_t*>(blocks.host_table + blocks.frames);
  }

  static void reserve_runs(const Device& device, Scratch& scratch) {
    const std::size_t blocks = std::bit_ceil(std::size_t{scratch.blocks.frames} * scratch.blocks.most);
    scratch.runs.reserve(device, blocks * 2 * word);
    scratch.places.reserve(device, blocks * word);
  }

  /// A job that fills the window adds to no curve, as its blocks have been decoded before.
  void decode(const DeviceBatch& batch, const Scratch& scratch, const Job& job) const {
    const bool again = job.destination == Destination::window;
    const EventArrays& events = again ? scratch.window : scratch.pool;
    const DeviceBlocks& blocks = scratch.blocks;
    const CorrectionBuffers& corrections = batch.pixels.corrections;
    batch.queue().run_from(program_, "sparse_blocks", {std::size_t{job.frames} * job.most_blocks}, job,
                           blocks.input, blocks.table, blocks.blocks, blocks.planes, blocks.stride,
                           batch.pixels.usable, curves_.table, again ? 0 : curves_.count(), curves_.bins,
                           curves_.records, corrections.normalization, corrections.dark, scratch.sums,
                           scratch.runs, scratch.places, events.pixels, events.counts);
  }

  void gather(Queue& queue, const Scratch& scratch, const Job& job) const {
    const std::size_t shares = std::clamp<std::size_t>(job.most_blocks / least_share, 1, most_shares);
    queue.run_from(program_, "sparse_gather", {shares, job.frames}, job, scratch.blocks.table, scratch.runs,
                   scratch.places, scratch.pool.pixels, scratch.pool.counts, scratch.window.pixels,
                   scratch.window.counts);
  }

  void list_events(DeviceBatch& batch, Scratch& scratch) const {
    Queue& queue = batch.queue();
    const std::uint32_t frames = batch.count();
    // As a rule this is the whole list, before the host knows its length.
    gather(queue, scratch, scratch.job);
    scratch.holds_first_window = true;
    const DeviceBlocks& blocks = scratch.blocks;
    queue.download("download_table", blocks.table, 0, frames * sizeof(FrameEntry) + offsets_bytes(frames),
                   blocks.host_table);
    batch.entries = std::span(blocks.host_table, frames);
    batch.set_lists("events", {{host_offsets(scratch.blocks), frames + 1},
                               [this, &batch, &scratch](std::size_t first, std::size_t last,
                                                        const RaggedLists::Copy& copy) {
                                 export_events(batch, scratch, first, last, copy);
                               }});
  }

  void export_events(const DeviceBatch& batch, Scratch& scratch, std::size_t first, std::size_t last,
                     const RaggedLists::Copy& copy) const {
    const std::uint32_t* offsets = host_offsets(scratch.blocks);
    const std::size_t begin = offsets[first], end = offsets[last], room_asked = offsets[batch.count() + 1];
    Job job = scratch.job;
    job.first_frame = to_u32(first);
    job.frames = to_u32(last - first);
    job.destination = Destination::window;
    for (std::size_t start = begin; start < end; start += room_) {
      job.window_start = to_u32(start);
      if (room_asked > room_) {
        decode(batch, scratch, job);
      } else if (start != 0 || !scratch.holds_first_window) {
        gather(batch.queue(), scratch, job);
      }
      scratch.holds_first_window = false;
      copy({{&scratch.window.pixels}, {&scratch.window.counts}}, start - begin,
           std::min<std::size_t>(room_, end - start));
    }
  }

  const cl::Program program_;
  const DeviceCurves curves_;
  const std::optional<EventsConfig> events_;
  const std::uint32_t room_;
  std::vector<std::string> names_;  ///< Of the integrations.
};

bool has_wide_atomics(const Device& device) {
  const std::string extensions = cl::Device(device.info().id, true).getInfo<CL_DEVICE_EXTENSIONS>();
  return extensions.find("cl_khr_int64_base_atomics") != std::string::npos;
}

cl::Program build_program(const Device& device) {
  return device.build(kernel_files({"common", "decode/bitshuffle", "decode/lz4_sequences", "decode/lz4_short",
                                    "decode/lz4_block", "decode/events", "pixel_rule", "sparse/curves",
                                    "sparse/tiles", "sparse/blocks"}),
                      build_options(device.tuning(), device.info()));
}

}  // namespace

std::unique_ptr<const SparseStage> make_device_sparse_stage(PlanInputs& inputs) {
  if (!has_wide_atomics(inputs.device)) return nullptr;
  const cl::Program& program = inputs.part(Hash().add(std::string_view("sparse kernels")).value(),
                                           [&] { return build_program(inputs.device); });
  const std::optional<DeviceCurves>& curves = device_curves(inputs, program);
  if (!curves) return nullptr;
  return std::make_unique<DeviceSparseStage>(inputs, program, *curves);
}

}  // namespace scatterd
