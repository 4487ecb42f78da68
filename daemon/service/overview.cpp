#include "daemon/service/overview.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/outputs/verdict.hpp"

namespace scatterd {
namespace {

void add_frames(Status& all, const Status& own) {
  all.frames += own.frames;
  all.replaced += own.replaced;
  all.bad_monitors += own.bad_monitors;
  all.bad_messages += own.bad_messages;
  all.bytes_received += own.bytes_received;
  for (std::size_t i = 0; i < all.devices.size(); ++i) all.devices[i].frames += own.devices.at(i).frames;
}

void add_series(Status& all, const std::string& name, const Status& own) {
  all.series_closed += own.series_closed;
  all.open_series.insert(all.open_series.end(), own.open_series.begin(), own.open_series.end());
  for (const auto& [word, count] : own.verdicts) all.verdicts[word] += count;
  for (const auto& [queue, length] : own.queues) all.queues[fmt::format("{}/{}", name, queue)] = length;
  for (const Profile::Summary& row : own.profile)
    all.profile.emplace_back(row).stage = name + "/" + row.stage;
}

void keep_first(std::string& kept, const std::string& name, const std::string& error) {
  if (kept.empty() && !error.empty()) kept = name + ": " + error;
}

}  // namespace

Overview::Overview(const Beamline& beamline) {
  for (const auto& [name, source, is_joined] : beamline.members())
    members.push_back({name, is_joined, source->status(), source->trouble()});
  const Status& first = members.front().status;
  if (!beamline.has_several()) {
    all = first;
    return;
  }
  all = {.name = first.name,
         .run = first.run,
         .uptime_s = first.uptime_s,
         .devices = first.devices,
         .shard = first.shard,
         .revision = beamline.revision()};
  for (DeviceStatus& device : all.devices) device.frames = 0;
  for (const Member& member : members) {
    if (!member.is_joined) add_frames(all, member.status);
    add_series(all, member.name, member.status);
  }
  all.device = all.devices.front();
}

SeriesOverview::SeriesOverview(std::span<const Beamline::Member> sources, const Find& find) {
  bool are_closed = true;
  CloseReason reason = CloseReason::complete;
  std::string words;
  for (const auto& [name, source, is_joined] : sources) {
    const std::optional<SeriesStatus>& own = members.emplace_back(name, find(*source)).second;
    if (name.empty()) {
      all = own;
      return;
    }
    are_closed &= own && own->reason;
    if (!own) continue;
    if (!all) all = {.name = own->name, .start_time = own->start_time};
    reason = std::max(reason, own->reason.value_or(reason));
    words += own->verdict + ", ";
    keep_first(all->first_error, name, own->first_error);
    keep_first(all->file.error, name, own->file.error);
    if (is_joined) continue;
    all->length += own->length;
    all->totals += own->totals;
    all->bad_monitors += own->bad_monitors;
  }
  if (!all || !are_closed) return;
  all->reason = reason;
  all->verdict = Verdict(words).text();
}

}  // namespace scatterd
