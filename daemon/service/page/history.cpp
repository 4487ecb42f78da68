// Serves parts of result files, so that the page can go back to any frame while memory stays flat. Each
// request names a `series` by its key, and datasets by their `path` in /entry. The work of each is bounded.
#include "daemon/service/page/history.hpp"

#include <algorithm>

#include "daemon/calibration/crystal.hpp"
#include "daemon/outputs/live/result_reader.hpp"
#include "daemon/service/page/array_replies.hpp"
#include "daemon/service/page/guides.hpp"
#include "daemon/service/page/replies.hpp"
#include "daemon/service/page/sources.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

struct Look {
  const Request& request;
  const ListedSeries& series;
  const ResultReader& file;

  /// Gives an empty object if the file holds no config.
  Json config() const {
    const Json parsed =
        Json::parse(series.config ? series.config->json : file.text("process/config"), nullptr, false);
    return parsed.is_object() ? parsed : Json::object();
  }
};

Reply list_series(const SeriesList& list, bool is_live, const Request& request) {
  Json json{{"live", is_live}, {"version", std::to_string(list.version())}};
  if (json["version"] == request.text("known")) return json_reply(json);
  Json& all = json["series"] = Json::array();
  for (const ListedSeries& series : list.all()) {
    all.push_back({{"key", series.key},
                   {"name", series.name},
                   {"sample", series.sample},
                   {"start_time", series.start_time},
                   {"frames", series.frames.value_or(0)},
                   {"file", series.file.filename().string()}});
  }
  return json_reply(json);
}

Reply layout(const Look& look) {
  Json arrays = Json::object();
  for (const auto& [path, array] : look.file.arrays())
    arrays[path] = {{"sizes", array.sizes}, {"units", array.units}, {"long_name", array.long_name}};
  return json_reply({{"name", look.file.text("title")},
                     {"sample", sample_in(look.file.text("meta"))},
                     {"config", look.config()},
                     {"arrays", arrays}});
}

/// The verdict is empty while the series is open. Without a daemon's stats, `totals` asks for the counts.
Reply progress(const Look& look) {
  const std::optional<std::uint64_t> latest =
      look.file.latest_row(whole_parameter(look.request, "every", 1, 1));
  const std::chrono::duration<double> idle =
      fs::file_time_type::clock::now() - fs::last_write_time(look.series.file);
  Json json{{"rows", look.file.rows()},
            {"latest", latest ? Json(*latest) : Json()},
            {"closed", look.file.sizes("ledger/state").empty() || !look.file.text("ledger/reason").empty()},
            {"verdict", look.file.text("ledger/verdict")},
            {"scan", look.file.sizes("scan/id")},
            {"slices", look.file.sizes("tomography/data/slices")},
            {"idle_s", idle.count()}};
  if (look.request.query.contains("totals"))
    look.file.totals().each([&](const char* name, std::uint64_t count) { json["totals"][name] = count; });
  return json_reply(json);
}

/// A result file names its CIF files as its config did, without the config's folder. So they are looked for
/// where that folder usually is.
std::vector<PhaseConfig> phases_of(const Look& look, const std::string& integration) {
  if (const auto& config = look.series.config) {
    const auto found = std::ranges::find(config->integrations, integration, &IntegrationConfig::name);
    return found == config->integrations.end() ? std::vector<PhaseConfig>() : found->phases;
  }
  std::vector<PhaseConfig> phases;
  const fs::path beside = fs::absolute(look.series.file).parent_path();
  for (const Json& settings : look.config().value("integrations", Json::array())) {
    if (settings.value("name", "") != integration) continue;
    for (const Json& given : settings.value("phases", Json::array())) {
      PhaseConfig& phase = phases.emplace_back(PhaseConfig{given.value("name", ""), given.value("cif", "")});
      for (const fs::path& folder : {beside, beside.parent_path(), fs::current_path()}) {
        if (!phase.crystal.content && fs::is_regular_file(folder / phase.cif))
          phase.crystal.content = std::make_shared<Crystal>(folder / phase.cif);
      }
    }
  }
  return phases;
}

Reply guides(const Look& look) {
  const std::string name = look.request.text("pattern");
  std::optional<double> wavelength = look.file.number(name + "/instrument/monochromator/wavelength");
  if (wavelength) *wavelength *= 1e-10;
  return json_reply(guides_of(axis_of(look.file, look.request),
                              look.file.text(name + "/reduction/input/unit"), wavelength,
                              phases_of(look, name)));
}

/// Gives the names of the series of the scan that this file holds, by their numbers less 1.
Reply scan_series(const Look& look) {
  return json_reply(look.file.texts("scan/series_names"));
}

Reply picture(const Look& look) {
  const std::uint64_t row = whole_parameter(look.request, "row", 0);
  const std::optional<StoredFrame> frame = look.file.frame(row);
  if (!frame) return numbers_reply(Json::object(), {}, true);
  const Extent encoded = frame->data.loaded();
  const bool markers = look.config().value("corrections", Json::object()).value("invalid_markers", true);
  return thumbnail_reply({{"key", look.series.key}, {"series", look.series.name}, {"frame", row}},
                         thumbnail_of(frame->format, encoded.bytes(), {}, markers, viewport_of(look.request)),
                         frame->format.shape);
}

Reply answer_from_file(const SeriesList& list, const Request& request,
                       const std::function<Reply(const Look&)>& answer) {
  const std::optional<ListedSeries> series = list.find(request.text("series"));
  if (!series) throw Reply{404, "there is no such series\n"};
  if (series->file.empty()) throw Reply{409, "the series has no file\n"};
  try {
    return answer({request, *series, ResultReader(series->file)});
  } catch (const h5::Error& error) {
    // Until its first frame is done, the writer lets no reader in.
    throw Reply{409, fmt::format("{}: {}\n", series->file.filename().string(), error.what())};
  }
}

}  // namespace

std::vector<HttpRoute> page_routes(const SeriesList& list, const std::shared_ptr<Throttle>& throttle,
                                   bool is_live) {
  std::vector<HttpRoute> routes = source_routes();
  routes.push_back({"GET", "/history/series", [&list, throttle, is_live](const Request& request) {
                      return throttle->pass(request, [&] { return list_series(list, is_live, request); });
                    }});
  const auto add = [&](const std::string& path, const std::function<Reply(const Look&)>& answer) {
    routes.push_back({"GET", path, [&list, throttle, answer](const Request& request) {
                        return throttle->pass(request,
                                              [&] { return answer_from_file(list, request, answer); });
                      }});
  };
  add("/history/layout", layout);
  add("/history/progress", progress);
  for (const ArrayReply& reply : array_replies())
    add("/history/" + reply.name,
        [reply](const Look& look) { return reply.answer(look.file, look.request); });
  add("/history/guides", guides);
  add("/history/scan_series", scan_series);
  add("/history/picture", picture);
  return routes;
}

}  // namespace scatterd
