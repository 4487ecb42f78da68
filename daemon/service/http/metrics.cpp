#include <fmt/format.h>

#include "daemon/service/http/report.hpp"
#include "scatterd/version.hpp"

namespace scatterd {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

class MetricsText {
 public:
  /// Opens a metric; its samples follow.
  MetricsText& metric(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("scatterd_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
    return *this;
  }

  /// Calls `add` with the status of each of the `members`, whose name is a label of the samples that it adds.
  template <class Add>
  void for_each(std::span<const Overview::Member> members, Add add) {
    for (const Overview::Member& member : members) {
      detector_ = member.name;
      add(member.status);
    }
    detector_.clear();
  }

  template <class T>
  void sample(T value, std::vector<std::string> labels = {}, std::string_view suffix = "") {
    if (!detector_.empty()) labels.insert(labels.begin(), label("detector", detector_));
    const std::string braces = labels.empty() ? "" : fmt::format("{{{}}}", fmt::join(labels, ","));
    text_ += fmt::format("{}{}{} {}\n", name_, suffix, braces, value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_, detector_, text_;
};

void add_profile(MetricsText& out, const std::vector<Profile::Summary>& profile) {
  for (const Profile::Summary& row : profile) {
    const std::string stage = label("stage", row.stage);
    out.sample(row.median / 1e3, {stage, label("quantile", "0.5")});
    out.sample(row.mean * static_cast<double>(row.count) / 1e3, {stage}, "_sum");
    out.sample(row.count, {stage}, "_count");
  }
}

std::string metrics_of(const Status& status, std::span<const Overview::Member> members, bool healthy) {
  MetricsText out;
  out.metric("info", "gauge", "The daemon's name, version and device.")
      .sample(1, {label("name", status.name), label("version", library_version),
                  label("device", status.device.name), label("device_type", status.device.type)});
  out.metric("healthy", "gauge", "1 if the daemon can do its job.").sample(healthy ? 1 : 0);
  out.metric("sharded", "gauge", "1 if other daemons get some of the frames, which are missing here.")
      .sample(status.shard.empty() ? 0 : 1);
  out.metric("config_revision", "gauge", "Reloads that have changed something.").sample(status.revision);
  out.metric("config_refused", "gauge", "1 if the latest reload was refused.")
      .sample(status.reload_error.empty() ? 0 : 1);
  out.metric("uptime_seconds", "gauge", "Time since the daemon started.").sample(status.uptime_s);
  out.metric("frames_total", "counter", "Frames by what became of them; the states overlap.")
      .for_each(members, [&](const Status& own) {
        Totals ever = own.frames;
        ever += own.replaced;  // A counter must never fall.
        ever.each(
            [&](const char* state, std::uint64_t count) { out.sample(count, {label("state", state)}); });
      });
  out.metric("bad_monitors_total", "counter", "Frames with no intensities, for lack of a good monitor.")
      .for_each(members, [&](const Status& own) { out.sample(own.bad_monitors); });
  out.metric("bad_messages_total", "counter", "Input messages that named no frame and could not be used.")
      .for_each(members, [&](const Status& own) { out.sample(own.bad_messages); });
  out.metric("received_bytes_total", "counter", "Bytes of encoded frames.")
      .for_each(members, [&](const Status& own) { out.sample(own.bytes_received); });
  out.metric("series_closed_total", "counter", "Series that have closed.")
      .for_each(members, [&](const Status& own) { out.sample(own.series_closed); });
  out.metric("verdicts_total", "counter", "Closed series by the words of their verdicts, which overlap.")
      .for_each(members, [&](const Status& own) {
        for (const auto& [word, count] : own.verdicts) out.sample(count, {label("verdict", word)});
      });
  out.metric("series_open", "gauge", "Series that are open.").for_each(members, [&](const Status& own) {
    out.sample(own.open_series.size());
  });
  out.metric("queue_length", "gauge", "What waits at each stage.").for_each(members, [&](const Status& own) {
    for (const auto& [queue, length] : own.queues) out.sample(length, {label("queue", queue)});
  });
  out.metric("stage_seconds", "summary", "The duration of each copy, kernel and host stage.")
      .for_each(members, [&](const Status& own) { add_profile(out, own.profile); });
  return out.text();
}

}  // namespace

std::string prometheus_metrics(const Status& status, bool healthy) {
  return metrics_of(status, std::array{Overview::Member{.status = status}}, healthy);
}

std::string prometheus_metrics(const Overview& overview, bool healthy) {
  return metrics_of(overview.all, overview.members, healthy);
}

}  // namespace scatterd
