#include "daemon/series/joining/joined_pattern.hpp"

#include "daemon/base/log.hpp"
#include "daemon/config/memory_budget.hpp"

namespace scatterd {

JoinedPattern::JoinedPattern(const Config& config, std::size_t index, std::span<JoinedDetector> detectors,
                             const Sharing& sharing, std::unique_ptr<ResultSink> sink)
    : index_(index),
      device_(sharing.devices.front()),
      current_(std::make_shared<PatternRevision>(config, index, device_.get(), 0)),
      config_(*current_->config),
      outlet_(config_, profile_, sharing, nullptr, nullptr) {
  const std::vector<std::size_t>& members = current_->settings.detectors;
  for (const std::size_t member : members) {
    detectors_.push_back(&detectors[member]);
    detectors[member].most_bytes += MemoryBudget(config_.limits).waiting_parts() / members.size();
  }
  std::vector<std::unique_ptr<ResultSink>> further;
  further.push_back(std::move(sink));
  outlet_.add_sinks(sharing, std::move(further));
  outlet_.add_aggregator({device_.get()}, [this](std::string_view reason) { fail(reason); });
}

std::optional<std::size_t> JoinedPattern::seat_of(std::size_t detector) const {
  const auto found = std::ranges::find(detectors_, detector, &JoinedDetector::index);
  return found == detectors_.end() ? std::nullopt : std::optional<std::size_t>(found - detectors_.begin());
}

std::shared_ptr<PatternRevision> JoinedPattern::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

/// The pattern reloads before its detectors do, and hears of their series some time after they have opened.
std::shared_ptr<PatternRevision> JoinedPattern::revision_for(const Series& series) const {
  const IntegrationConfig& part =
      *std::ranges::find(series.config->integrations, name(), &IntegrationConfig::name);
  const std::lock_guard lock(mutex_);
  return former_ && !has_same_sums(part, current_->integration()) ? former_ : current_;
}

void JoinedPattern::opened(std::size_t seat, const std::shared_ptr<const Series>& series) {
  auto joined =
      std::ranges::find_if(open_, [&](const JoinedSeries& one) { return one.is_resumed_by(seat, *series); });
  if (joined == open_.end())
    joined = std::ranges::find_if(open_, [&](const JoinedSeries& one) { return one.takes(seat, *series); });
  if (joined == open_.end())
    joined = open_.emplace(open_.end(), series_count_++, revision_for(*series), detectors_, outlet_.ledger(),
                           bytes_out_);
  joined->seat(seat, series);
  for (auto earlier = open_.begin(); earlier != joined && !series->continuation; ++earlier)
    earlier->pass_over(seat);
}

JoinedSeries* JoinedPattern::joined_with(std::size_t seat, const Series& series) {
  const auto found =
      std::ranges::find_if(open_, [&](const JoinedSeries& one) { return one.has(seat, series); });
  return found == open_.end() ? nullptr : &*found;
}

void JoinedPattern::hand_over() {
  const Clock::time_point start = Clock::now();
  const std::size_t bytes_before = *bytes_out_;
  std::size_t held = 0;
  for (auto series = open_.begin(); series != open_.end();) {
    bool is_over = false;
    try {
      is_over = series->hand_over();
    } catch (const std::exception& error) {  // The rows that were lost by it stay missing in the ledger.
      fail(error.what());
    }
    held += series->held_parts();
    series = is_over ? open_.erase(series) : std::next(series);
  }
  held_parts_ = held;
  if (*bytes_out_ > bytes_before) profile_.record_since("join", start);
}

bool JoinedPattern::has_room() const {
  return *bytes_out_ <= MemoryBudget(config_.limits).joined_rows();
}

std::shared_ptr<PatternRevision> JoinedPattern::prepare(const Config& next) const {
  const std::shared_ptr<PatternRevision> before = current();
  auto revision = std::make_shared<PatternRevision>(next, index_, device_.get(), before->number + 1);
  if (revision->is_same_as(*before)) return nullptr;
  Outlet::prepare_folder(*before->config, *revision->config);
  return revision;
}

void JoinedPattern::switch_to(std::shared_ptr<PatternRevision> revision) {
  const std::lock_guard lock(mutex_);
  former_ = std::exchange(current_, std::move(revision));
}

void JoinedPattern::fail(std::string_view reason) {
  log_error("the device failed: {}", reason);
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) failure_ = fmt::format("the device failed: {}", reason);
}

std::string JoinedPattern::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

Status JoinedPattern::status() const {
  Status status = outlet_.status();
  status.revision = current()->number;
  status.device = device_->info().status;
  status.devices = {status.device};
  status.queues["parts"] = held_parts_;
  return status;
}

std::string JoinedPattern::trouble() const {
  const std::string error = failure();
  return error.empty() ? outlet_.trouble() : error;
}

}  // namespace scatterd
