#include "daemon/stages/xpcs/multi_tau.hpp"

#include <utility>

#include "daemon/config/memory_budget.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::uint32_t whole_chunk = (1U << channels) - 1, half_chunk = (1U << channels / 2) - 1;

}  // namespace

// On a CPU, the correlator counts against limits.memory_mb. On a GPU it may take half the memory, since a
// second series may start before this one has closed.
std::size_t correlator_bytes(const XpcsConfig& config, const Regions& regions, const LimitsConfig& limits,
                             const DeviceInfo& device) {
  const std::size_t pixels = regions.labels.size() - std::ranges::count(regions.labels, 0);
  if (pixels == 0) throw InputError("no pixel outside the masks is in a region of xpcs");
  const std::size_t chunk = pixels * channels * sizeof(float);
  const std::size_t total = chunk * (std::size_t{2} * config.levels + config.window / channels + 3);
  const std::size_t room =
      device.is_cpu() ? MemoryBudget(limits).cpu_correlator() : device.status.memory_bytes / most_correlators;
  if (total <= room && chunk <= device.largest_buffer) return total + chunk * StreamFront::most_ahead;
  throw InputError(
      "g2 of {} pixels takes {} MiB on {}, which has {} MiB for it. Lower xpcs.levels or xpcs.window, or "
      "take smaller regions{}",
      pixels, divide_up(total, mebibyte), device.status.name, room / mebibyte,
      device.is_cpu() ? ", or raise limits.memory_mb" : "");
}

MultiTau::MultiTau(Queue& queue, const Regions& regions, const XpcsConfig& config)
    : queue_(queue),
      window_(config.window),
      front_(window_),
      sums_(regions, config.levels),
      cells_(sums_.first_of_cell().size() - 1),
      report_bytes_(cells_ * 2 * channels * sizeof(double)),
      pixels_(queue.device(), sums_.blocks().pixels),
      first_of_cell_(queue.device(), sums_.first_of_cell()),
      levels_(config.levels) {
  for (Reports& reports : reports_)
    reports.sums.reserve(queue.device(),
                         std::clamp<std::size_t>(4 * mebibyte / report_bytes_, 1, 64) * report_bytes_);
  cell_sums_.reserve(queue.device(), report_bytes_);
  for (Level& level : levels_) level = {{take_buffer()}, {take_buffer()}};
}

void MultiTau::start(OnChunk on_chunk) {
  on_chunk_ = std::move(on_chunk);
  sums_.clear();
  for (Level& level : levels_) level = {{level.before.values}, {level.chunk.values}};
  front_ = StreamFront(window_);
  length_ = used_ = late_ = 0;
}

Buffer MultiTau::take_buffer() {
  if (spares_.empty()) spares_.emplace_back().reserve(queue_.device(), channels * pixels_.bytes());
  Buffer taken = std::move(spares_.back());
  spares_.pop_back();
  return taken;
}

void MultiTau::add(const DenseFrames& frames, const PixelRule& rule, std::span<const Member> members) {
  const std::uint32_t pixels = to_u32(sums_.blocks().pixels.size());
  while (!members.empty()) {
    const std::uint64_t index = members[0].id / channels;
    std::array<std::uint32_t, channels> chosen{};
    chosen.fill(~0U);
    std::uint32_t present = 0;
    for (; !members.empty() && members[0].id / channels == index; members = members.subspan(1)) {
      const bool in_time = index >= levels_[0].index && members[0].id + window_ + 1 >= front_.end() &&
                           front_.note(members[0].id);
      ++(in_time ? used_ : late_);
      if (!in_time) continue;
      chosen.at(members[0].id % channels) = members[0].index;
      present |= 1U << members[0].id % channels;
      length_ = std::max(length_, members[0].id + 1);
    }
    if (present == 0) continue;
    Chunk& chunk = waiting_[index];
    if (chunk.present == 0) chunk.values = take_buffer();
    chunk.present |= present;
    queue_.run("lag_gather", {queue_.device().groups_for(pixels)}, frames.pixels, frames.stride,
               frames.type_code(), rule, chosen, pixels_, pixels, chunk.values);
    advance(false);
  }
  wait_for_reports();
}

void MultiTau::advance(bool to_the_end) {
  for (Level& first = levels_[0]; first.index * channels < length_; correlate(0)) {
    const auto found = waiting_.find(first.index);
    const bool whole = found != waiting_.end() && found->second.present == whole_chunk;
    if (!whole && !to_the_end && (first.index + 1) * channels + window_ >= front_.end()) return;
    if (found == waiting_.end()) continue;
    spares_.push_back(std::exchange(first.chunk, std::move(found->second)).values);
    waiting_.erase(found);
  }
}

void MultiTau::correlate(std::size_t level) {
  Level& own = levels_[level];
  Level* next = level + 1 < levels_.size() ? &levels_[level + 1] : nullptr;
  const cl_uint next_point = own.index % 2 == 0 ? 0 : channels / 2;
  if (own.chunk.present != 0) {
    if ((in_flight_->list.size() + 1) * report_bytes_ > in_flight_->sums.bytes()) wait_for_reports();
    queue_.run("lag_products", {cells_}, own.before.values, own.chunk.values,
               own.before.present | own.chunk.present << channels, to_u32(sums_.blocks().pixels.size()),
               first_of_cell_, next != nullptr ? next->chunk.values : Buffer(), next_point, cell_sums_);
    queue_.download("download_lags", cell_sums_, 0, report_bytes_,
                    in_flight_->sums.data() + in_flight_->list.size() * report_bytes_);
    in_flight_->list.push_back({level, own.index, own.chunk.present});
    if (next != nullptr) next->chunk.present |= half_chunk << next_point;
  }
  std::swap(own.before, own.chunk);
  own.chunk.present = 0;
  if (++own.index % 2 == 0 && next != nullptr) correlate(level + 1);
}

void MultiTau::wait_for_reports() {
  queue_.flush();
  add_arrived_reports();
  queue_.wait();
  std::swap(in_flight_, arrived_);
}

void MultiTau::add_arrived_reports() {
  const double* sums = arrived_->sums.data<double>();
  const std::size_t sums_per_report = report_bytes_ / sizeof(double);
  for (const Report& report : std::exchange(arrived_->list, {})) {
    sums_.add(report.level, report.index, sums);
    if (report.level == 0) on_chunk_(report.index * channels, report.present, sums_);
    sums += sums_per_report;
  }
}

G2 MultiTau::g2() {
  add_arrived_reports();
  return sums_.g2(length_);
}

void MultiTau::finish() {
  advance(true);
  for (std::size_t level = 1; level < levels_.size(); ++level) {
    if (levels_[level].chunk.present != 0) correlate(level);
  }
  wait_for_reports();
}

}  // namespace scatterd
