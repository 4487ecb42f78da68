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

  template <class T>
  void sample(T value, const std::vector<std::string>& labels = {}, std::string_view suffix = "") {
    const std::string braces = labels.empty() ? "" : fmt::format("{{{}}}", fmt::join(labels, ","));
    text_ += fmt::format("{}{}{} {}\n", name_, suffix, braces, value);
  }

  const std::string& text() const { return text_; }

 private:
  std::string name_, text_;
};

void add_profile(MetricsText& out, const std::vector<Profile::Summary>& profile) {
  out.metric("stage_seconds", "summary", "The duration of each copy, kernel and host stage.");
  for (const Profile::Summary& row : profile) {
    const std::string stage = label("stage", row.stage);
    out.sample(row.median / 1e3, {stage, label("quantile", "0.5")});
    out.sample(row.mean * static_cast<double>(row.count) / 1e3, {stage}, "_sum");
    out.sample(row.count, {stage}, "_count");
  }
}

}  // namespace

std::string prometheus_metrics(const Status& status, bool healthy) {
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
  out.metric("frames_total", "counter", "Frames by what became of them; the states overlap.");
  Totals ever = status.frames;
  ever += status.replaced;  // A counter must never fall.
  ever.each([&](const char* state, std::uint64_t count) { out.sample(count, {label("state", state)}); });
  out.metric("bad_monitors_total", "counter", "Frames with no intensities, for lack of a good monitor.")
      .sample(status.bad_monitors);
  out.metric("bad_messages_total", "counter", "Input messages that named no frame and could not be used.")
      .sample(status.bad_messages);
  out.metric("received_bytes_total", "counter", "Bytes of encoded frames.").sample(status.bytes_received);
  out.metric("series_closed_total", "counter", "Series that have closed.").sample(status.series_closed);
  out.metric("verdicts_total", "counter", "Closed series by the words of their verdicts, which overlap.");
  for (const auto& [word, count] : status.verdicts) out.sample(count, {label("verdict", word)});
  out.metric("series_open", "gauge", "Series that are open.").sample(status.open_series.size());
  out.metric("queue_length", "gauge", "What waits at each stage.");
  for (const auto& [queue, length] : status.queues) out.sample(length, {label("queue", queue)});
  add_profile(out, status.profile);
  return out.text();
}

}  // namespace scatterd
