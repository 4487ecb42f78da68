// The data of the latest series, from memory. The page needs it for the frame, and for what no file holds. A
// table is sent as float64: the numbers of rows and of columns, the number of frames that a row stands for,
// and then the cells.
#include "daemon/service/page/routes.hpp"

#include <fmt/core.h>

#include "daemon/config/second_axis.hpp"
#include "daemon/outputs/value_names.hpp"
#include "daemon/service/page/array_replies.hpp"
#include "daemon/service/page/guides.hpp"
#include "daemon/service/page/history.hpp"
#include "daemon/service/page/replies.hpp"

namespace scatterd {
namespace {

std::vector<double> every(std::size_t step, const std::vector<double>& all) {
  std::vector<double> some;
  for (std::size_t i = 0; i < all.size(); i += step) some.push_back(all[i]);
  return some;
}

Reply table(std::size_t rows, std::size_t columns, std::uint64_t step, const std::vector<double>& cells) {
  const std::vector head{static_cast<double>(rows), static_cast<double>(columns), static_cast<double>(step)};
  std::string body(text_of(bytes_of(std::span(head))));
  return {200, std::move(body.append(text_of(bytes_of(std::span(cells))))), binary_data};
}

Reply state(LiveView& view, const Request& /*request*/) {
  Shown copy;
  Json json;
  view.look([&](const Shown& shown, std::uint64_t changes) {
    copy = {shown.series, shown.description, shown.frame, shown.patterns, {}, shown.value_names};
    copy.g2 = shown.g2;
    copy.cells = shown.cells;
    copy.sample = shown.sample;
    copy.latest_values = shown.latest_values;
    json["changes"] = changes;
  });
  if (!copy.series) return json_reply(json);
  json["series"] = copy.series->name;
  json["key"] = SeriesList::key_of(*copy.series);
  json["config"] = Json::parse(copy.series->config->json);
  json["frame"] = copy.frame;
  json["latest_values"] = copy.latest_values;
  json["values"] = copy.value_names;
  json["given_values"] = 3 + given_names_of(*copy.series).size();
  json["g2"] = copy.g2;
  if (const auto& sample = copy.sample) {
    const Shape shape = sample->frame.format.shape;
    json["sample"] = {{"series", sample->series->name},
                      {"frame", sample->frame.id},
                      {"rows", shape.rows},
                      {"columns", shape.columns}};
  }
  Json& columns = json["columns"] = Json::array();
  for (const auto& [name, units, axis, positions, numbers] : copy.cells)
    columns.push_back(
        {{"name", name}, {"units", units}, {"axis", axis}, {"positions", positions}, {"numbers", numbers}});
  Json& patterns = json["patterns"] = Json::array();
  for (std::size_t i = 0; i < copy.patterns.size(); ++i) {
    const Shown::Pattern& pattern = copy.patterns[i];
    const PatternAxes& axes = copy.description->patterns[i];
    patterns.push_back({{"name", axes.config.name},
                        {"quantity", axes.label().quantity},
                        {"units", axes.label().units},
                        {"radial", every(pattern.radial_step, axes.radial)},
                        {"azimuthal", every(pattern.azimuthal_step, axes.azimuthal)},
                        {"second_quantity", second_label(axes.config.binning).quantity},
                        {"second_units", second_label(axes.config.binning).units},
                        {"intensity", pattern.intensity},
                        {"sigma", pattern.sigma}});
  }
  return json_reply(json);
}

Reply waterfall(LiveView& view, const Request& request) {
  const auto index = static_cast<std::size_t>(request.number("pattern", 0, 1e6));
  DecimatedRows copy(0, 0);
  view.look([&](const Shown& shown, std::uint64_t) {
    if (index < shown.waterfalls.size()) copy = shown.waterfalls[index];
  });
  return table(copy.rows(), copy.columns(), copy.step(), copy.numbers());
}

/// Gives a table of three values, whose indices are the request's `x`, `y` and `z`.
Reply values(LiveView& view, const Request& request) {
  std::vector<std::size_t> chosen;
  for (const char* name : {"x", "y", "z"})
    chosen.push_back(static_cast<std::size_t>(request.number(name, 0, 1e6)));
  std::vector<double> cells;
  std::uint64_t step = 1;
  view.look([&](const Shown& shown, std::uint64_t) {
    const DecimatedRows& all = shown.values;
    step = all.step();
    cells.reserve(3 * all.rows());
    for (std::size_t row = 0; row < all.rows(); ++row) {
      for (const std::size_t column : chosen)
        cells.push_back(column < all.columns() ? all.numbers()[row * all.columns() + column] : no_value);
    }
  });
  return table(cells.size() / 3, 3, step, cells);
}

std::shared_ptr<const Shown::Sample> sample_of(LiveView& view,
                                               std::shared_ptr<const Shown::Sample> Shown::*which) {
  std::shared_ptr<const Shown::Sample> sample;
  view.look([&](const Shown& shown, std::uint64_t) { sample = shown.*which; });
  return sample;
}

Thumbnail shrunk(const Shown::Sample& sample, const Viewport& viewport) {
  return thumbnail_of(sample.frame.format, sample.bytes, sample.description->masked_pixels,
                      sample.series->config->corrections.invalid_markers, viewport);
}

Reply frame(LiveView& view, const Request& /*request*/) {
  const std::shared_ptr<const Shown::Sample> sample = sample_of(view, &Shown::sample);
  const Thumbnail thumbnail = sample ? shrunk(*sample, {}) : Thumbnail();
  return table(thumbnail.shape.rows, thumbnail.shape.columns, 1, thumbnail.pairs);
}

/// Gives a part of the latest frame, or no pixels if the request's `known` is the stamp of that frame.
Reply picture(LiveView& view, const Request& request) {
  const std::shared_ptr<const Shown::Sample> sample = sample_of(view, &Shown::latest_sample);
  if (!sample) return numbers_reply(Json::object(), {}, true);
  const std::string key = SeriesList::key_of(*sample->series);
  const std::string stamp = fmt::format("{} {}", key, sample->frame.id);
  const Json description{
      {"key", key}, {"series", sample->series->name}, {"frame", sample->frame.id}, {"stamp", stamp}};
  if (request.text("known") == stamp) return numbers_reply(description, {}, true);
  return thumbnail_reply(description, shrunk(*sample, viewport_of(request)), sample->frame.format.shape);
}

Reply guides(LiveView& view, const Request& request) {
  std::shared_ptr<const Series> series;
  std::shared_ptr<const ReductionInfo> description;
  view.look([&](const Shown& shown, std::uint64_t) {
    series = shown.series;
    description = shown.description;
  });
  for (std::size_t i = 0; description && i < description->patterns.size(); ++i) {
    const PatternAxes& axes = description->patterns[i];
    if (axes.config.name == request.text("pattern"))
      return json_reply(guides_of(axes.radial, axes.unit(), description->wavelength,
                                  series->config->integrations.at(i).phases));
  }
  throw Reply{404, "the latest series has no such integration\n"};
}

/// Says what there is of the latest scan, unless the request's `known` is its version.
Reply scan(const LatestScan& latest, const Request& request) {
  const LatestScan::Summary summary = latest.summary();
  Json json{{"version", fmt::format("{} {}", summary.map_changes, summary.slice_changes)}};
  if (json["version"] != request.text("known"))
    json.update({{"series", summary.series}, {"counts", summary.counts}, {"sizes", summary.sizes}});
  return json_reply(json);
}

}  // namespace

std::vector<HttpRoute> live_routes(LiveView& view) {
  const auto throttle = std::make_shared<Throttle>();
  std::vector<HttpRoute> routes = page_routes(view.series(), throttle, true);
  const auto add = [&](const std::string& path,
                       const std::function<Reply(LiveView&, const Request&)>& answer) {
    routes.push_back({"GET", path, [&view, throttle, answer](const Request& request) {
                        return throttle->pass(request, [&] { return answer(view, request); });
                      }});
  };
  add("/live/state", state);
  add("/live/waterfall", waterfall);
  add("/live/values", values);
  add("/live/frame", frame);
  add("/live/picture", picture);
  add("/live/guides", guides);
  for (const ArrayReply& reply : array_replies())
    add("/live/" + reply.name,
        [reply](LiveView& shown, const Request& request) { return reply.answer(shown.scan(), request); });
  // This is cheap, and a new slice must not wait for the throttle to be noticed.
  routes.push_back(
      {"GET", "/live/scan", [&view](const Request& request) { return scan(view.scan(), request); }});
  return routes;
}

}  // namespace scatterd
