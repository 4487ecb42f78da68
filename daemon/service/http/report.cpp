#include "daemon/service/http/report.hpp"

#include <nlohmann/json.hpp>

#include "scatterd/version.hpp"

namespace scatterd {
namespace {

using Json = nlohmann::ordered_json;

Json text_or_null(std::string_view text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(const Totals& totals) {
  Json json;
  totals.each([&](const char* name, std::uint64_t count) { json[name] = count; });
  return json;
}

Json json_of(const SeriesStatus& series) {
  return {{"series", series.name},
          {"state", series.reason ? "closed" : "open"},
          {"reason", text_or_null(series.reason ? name_of(*series.reason) : "")},
          {"verdict", text_or_null(series.verdict)},
          {"length", series.length},
          {"totals", json_of(series.totals)},
          {"bad_monitors", series.bad_monitors},
          {"first_error", text_or_null(series.first_error)},
          {"file", text_or_null(series.file.path)},
          {"write_error", text_or_null(series.file.error)},
          {"start_time", series.start_time}};
}

Json json_of(const OwnedSeries& series) {
  Json json = json_of(series.status);
  if (!series.detector.empty()) json["detector"] = series.detector;
  return json;
}

Json json_of(const SeriesOverview& series) {
  if (!series.all) return nullptr;
  Json json = json_of(*series.all);
  for (const auto& [name, own] : series.members) {
    if (!name.empty()) json["detectors"][name] = own ? json_of(*own) : Json();
  }
  return json;
}

Json json_of(const DeviceStatus& device) {
  return {{"name", device.name},
          {"platform", device.platform},
          {"type", device.type},
          {"memory_bytes", device.memory_bytes},
          {"frames", device.frames}};
}

Json json_of(const LoggedProblem& problem) {
  return {{"time", problem.time},
          {"severity", problem.severity == Severity::error ? "error" : "warning"},
          {"text", problem.text}};
}

Json json_of(const std::vector<Profile::Summary>& profile) {
  Json json = Json::object();
  for (const Profile::Summary& row : profile) {
    json[row.stage] = {{"count", row.count}, {"min", row.min},   {"median", row.median},
                       {"max", row.max},     {"mean", row.mean}, {"std", row.deviation}};
  }
  return json;
}

template <class T>
Json list_of(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(json_of(item));
  return list;
}

std::string body_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json json_of(const Status& status, const std::string& trouble) {
  return {{"name", status.name},
          {"version", library_version},
          {"run", status.run},
          {"uptime_s", status.uptime_s},
          {"trouble", text_or_null(trouble)},
          {"revision", status.revision},
          {"reload_error", text_or_null(status.reload_error)},
          {"shard", text_or_null(status.shard)},
          {"device", json_of(status.device)},
          {"devices", list_of(status.devices)},
          {"frames", json_of(status.frames)},
          {"bad_monitors", status.bad_monitors},
          {"bad_messages", status.bad_messages},
          {"bytes_received", status.bytes_received},
          {"series_closed", status.series_closed},
          {"verdicts", status.verdicts},
          {"open_series", list_of(status.open_series)},
          {"queues", status.queues},
          {"profile", json_of(status.profile)}};
}

}  // namespace

std::string stats_json(const Status& status, const std::string& trouble,
                       const std::vector<LoggedProblem>& problems) {
  Json json = json_of(status, trouble);
  json["problems"] = list_of(problems);
  return body_of(json);
}

std::string stats_json(const Overview& overview, const std::string& trouble,
                       const std::vector<LoggedProblem>& problems) {
  Json json = json_of(overview.all, trouble);
  json["problems"] = list_of(problems);
  json["open_series"] = Json::array();
  for (const Overview::Member& member : overview.members) {
    Json own = json_of(member.status, member.trouble);
    own["joined"] = member.is_joined;
    json["detectors"][member.name] = std::move(own);
    for (const SeriesStatus& series : member.status.open_series)
      json["open_series"].push_back(json_of(OwnedSeries{member.name, series}));
  }
  return body_of(json);
}

std::string series_json(const SeriesOverview& series) {
  return body_of(json_of(series));
}

std::string finished_json(const std::vector<OwnedSeries>& series) {
  return body_of(list_of(series));
}

std::string next_file_json(const std::string& file, const SeriesOverview& series) {
  return body_of({{"file", text_or_null(file)}, {"series", json_of(series)}});
}

std::string names_json(const std::vector<std::string>& names) {
  return body_of(names);
}

std::string reloaded_json(const Reloaded& outcome) {
  return body_of(
      {{"revision", outcome.revision}, {"changed", outcome.changed}, {"warnings", outcome.warnings}});
}

}  // namespace scatterd
