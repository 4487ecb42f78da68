#include "daemon/service/http/series_routes.hpp"

#include <thread>

#include "daemon/outputs/nexus/file_name.hpp"
#include "daemon/series/series_names.hpp"
#include "daemon/service/http/report.hpp"
#include "proto/json.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

using Members = std::vector<Beamline::Member>;

void pause_for(double seconds) {
  std::this_thread::sleep_for(duration_of(std::min(seconds, 0.005)));
}

Reply named_series(const Members& members, const Request& request) {
  const std::string name = request.path.substr(std::string_view("/series/").size());
  SeriesOverview found;
  request.wait_until([&](double seconds) {
    pause_for(seconds);
    found = SeriesOverview(members, [&](const SeriesSource& source) { return source.series(name, 0); });
    return found.is_closed();
  });
  if (!found.all) return {404, fmt::format("no series is named {}\n", quoted_text(name))};
  return {200, series_json(found), json_text};
}

std::string finished(const Members& members, std::size_t limit) {
  std::vector<OwnedSeries> all;
  for (const Beamline::Member& member : members) {
    for (SeriesStatus& series : member.source->finished(limit))
      all.push_back({member.name, std::move(series)});
  }
  if (members.size() > 1)
    std::ranges::stable_sort(all, std::greater(),
                             [](const OwnedSeries& one) { return one.status.start_time; });
  all.resize(std::min(all.size(), limit));
  return finished_json(all);
}

/// The name that the members have been given for their next files, and the series that have taken it.
struct NextFiles {
  explicit NextFiles(const Members& members)
      : series(members, [this](const SeriesSource& source) {
          NextFile next = source.next_file();
          if (file.empty()) file = next.file;
          return next.file == file ? std::move(next.series) : std::nullopt;
        }) {}

  Reply reply() const { return {200, next_file_json(file, series), json_text}; }

  std::string file;
  SeriesOverview series;
};

Reply next_file(const Members& members, const Request& request) {
  std::optional<NextFiles> next;
  request.wait_until([&](double seconds) {
    pause_for(seconds);
    const NextFiles& now = next.emplace(members);
    return now.file.empty() || now.series.is_closed();
  });
  return next.value().reply();
}

Reply name_next_file(const Members& members, const Request& request) {
  const std::string file = text_member(parse_json_object(bytes_of(request.body), "the request"), "file");
  for (const Beamline::Member& member : members) {
    const std::shared_ptr<const Config> config = member.source->config();
    if (!config->write) throw InputError("this daemon writes no files: its config has no `write`");
    try {
      if (file.empty()) throw InputError("it is empty");
      requested_path(std::filesystem::weakly_canonical(config->write->directory),
                     file_for_detector(*config, file), "series");
    } catch (const InputError& error) {
      throw InputError("the file {} cannot be used: {}", quoted_text(file), error.what());
    }
  }
  for (const Beamline::Member& member : members) member.source->name_next_file(file);
  log_info("the next series goes to {}", quoted_text(file));
  return NextFiles(members).reply();
}

Reply forget_next_file(const Members& members, const Request& /*request*/) {
  for (const Beamline::Member& member : members) member.source->name_next_file("");
  return NextFiles(members).reply();
}

}  // namespace

std::vector<HttpRoute> series_routes(const Members& members, JobThread& listing_thread) {
  const auto route = [&](const char* method, const char* path,
                         Reply (*answer)(const Members&, const Request&)) {
    return HttpRoute{method, path,
                     [members, answer](const Request& request) { return answer(members, request); }};
  };
  const auto list = [members, &listing_thread](const Request& request) {
    const auto limit = static_cast<std::size_t>(request.number("limit", 100, 10'000));
    return Reply{200, listing_thread.run([&] { return finished(members, limit); }), json_text};
  };
  return {{"GET", "/series", list},
          route("GET", "/series/*", named_series),
          route("GET", "/next_file", next_file),
          route("PUT", "/next_file", name_next_file),
          route("DELETE", "/next_file", forget_next_file)};
}

}  // namespace scatterd
