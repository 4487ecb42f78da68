#include "daemon/series/outlet.hpp"

#include "daemon/base/draft_file.hpp"
#include "daemon/base/former_folders.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/outputs/nexus/writer.hpp"
#include "daemon/outputs/zeromq/publisher.hpp"

namespace scatterd {

Sharing::Sharing(const Config& config, std::shared_ptr<Device> given)
    : devices(open_devices(config, std::move(given))), run(random_name()) {}

void Sharing::open_transports(const Config& config) {
  if (config.publish && !publish) publish = open_publishing(config);
  if (config.push && !push) push = open_pushing(config, stopping.get_token());
}

Outlet::Outlet(const Config& config, Profile& profile, const Sharing& sharing, Ledger::MakeTerms make_terms,
               std::function<void()> hurry)
    : config_(config),
      profile_(profile),
      run_(sharing.run),
      ledger_(config, sinks_, std::move(make_terms), std::move(hurry)) {}

void Outlet::add_sinks(const Sharing& sharing, std::vector<std::unique_ptr<ResultSink>> further) {
  if (config_.write) sinks_.add("writer", make_writer(config_, profile_));
  if (sharing.publish) sinks_.add("publisher", make_publisher(config_, run_, profile_, sharing.publish));
  if (sharing.push) sinks_.add("pusher", make_publisher(config_, run_, profile_, sharing.push));
  for (std::unique_ptr<ResultSink>& sink : further) {
    if (!sink) continue;
    const std::string name = sink->name();
    sinks_.add(name, std::move(sink));
  }
}

void Outlet::add_aggregator(const std::vector<const Device*>& devices,
                            std::function<void(std::string_view)> fail) {
  if (front_ == &aggregating_) return;
  std::unique_ptr<AggregatingSink> made =
      make_aggregator(config_, devices, profile_, sinks_, std::move(fail));
  aggregator_ = made.get();
  aggregating_.add("deriver", std::move(made));
  ledger_.divert(aggregating_);
  front_ = &aggregating_;
}

void Outlet::prepare_folder(const Config& former, const Config& next) {
  if (next.write) prepare_output_folder(next.write->directory);
  if (next.write && former.write) list_former_folder(next.write->directory, former.write->directory);
}

void Outlet::wait_for_sinks() const {
  config_.overload == Overload::shed
      ? front_.load()->wait_for_room(MemoryBudget(config_.limits).shed_report_count())
      : front_.load()->wait_for_room();
}

void Outlet::post_values(const ValuesMessage& late) {
  aggregating_.post([late](ResultSink& sink) { sink.values(late); });
}

void Outlet::tick(double quiet_s) {
  ledger_.tick(quiet_s);
  // The time goes through the aggregator's queue, so that it cannot overtake the values that came before it.
  if (!config_.late_values || is_time_posted_.exchange(true)) return;
  aggregating_.post([this, quiet_s](ResultSink&) {
    is_time_posted_ = false;
    aggregator_->keep_time(quiet_s);
  });
}

void Outlet::finish() {
  ledger_.shut_down();
  aggregating_.close();
  sinks_.close();
  ledger_.tick(0);  // This counts and logs the last verdicts.
}

Status Outlet::status() const {
  Status status{.name = config_.name,
                .run = run_,
                .uptime_s = seconds_since(started_),
                .queues = sinks_.waiting(),
                .profile = profile_.summary(),
                .shard = config_.shard};
  status.queues.merge(aggregating_.waiting());
  ledger_.describe(status);
  return status;
}

std::string Outlet::trouble() const {
  for (const std::string& error : {aggregating_.error(), sinks_.error()}) {
    if (!error.empty()) return error;
  }
  return ledger_.write_error();
}

std::optional<SeriesStatus> Outlet::series(const std::string& name, double wait_s) const {
  const Clock::time_point start = Clock::now();
  while (true) {
    std::optional<SeriesStatus> status = ledger_.series(name);
    if ((status && status->reason) || seconds_since(start) >= wait_s) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace scatterd
