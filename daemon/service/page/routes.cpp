// The data is only for the page, which comes with the daemon, so its form may change. A table is sent as
// float64: the numbers of rows and of columns, the number of frames that a row stands for, and then the
// cells.
#include "daemon/service/page/routes.hpp"

#include <thread>
#include "daemon/outputs/value_names.hpp"

#include "daemon/base/embedded.hpp"
#include "daemon/base/job_thread.hpp"
#include "daemon/config/second_axis.hpp"
#include "daemon/outputs/live/thumbnail.hpp"
#include "proto/json.hpp"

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
  return {200, std::move(body.append(text_of(bytes_of(std::span(cells))))), "application/octet-stream"};
}

Reply state(LiveView& view, const Request& /*request*/) {
  Shown copy;
  Json json;
  view.look([&](const Shown& shown, std::uint64_t changes) {
    copy = {shown.series, shown.description, shown.frame, shown.patterns, {}, shown.value_names};
    copy.g2 = shown.g2;
    copy.cells = shown.cells;
    copy.sample = shown.sample;
    json["changes"] = changes;
  });
  if (!copy.series) return {200, dumped(json), json_text};
  json["series"] = copy.series->name;
  json["frame"] = copy.frame;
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
  return {200, dumped(json), json_text};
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

Reply frame(LiveView& view, const Request& /*request*/) {
  std::shared_ptr<const Shown::Sample> sample;
  view.look([&](const Shown& shown, std::uint64_t) { sample = shown.sample; });
  const Thumbnail thumbnail = sample ? thumbnail_of(*sample) : Thumbnail();
  return table(thumbnail.shape.rows, thumbnail.shape.columns, 1, thumbnail.pairs);
}

/// Lets requests through one at a time, and rests after each for nine times as long as it took.
class Throttle {
 public:
  Reply pass(const std::function<Reply()>& answer) {
    Reply reply{};
    const auto paced = [&] {
      std::this_thread::sleep_until(next_start_);
      const Clock::time_point start = Clock::now();
      reply = answer();
      next_start_ = start + 10 * (Clock::now() - start);
    };
    room_.seated([&] { worker_.run(paced); });
    return reply;
  }

 private:
  WaitingRoom room_{4};
  Clock::time_point next_start_;
  JobThread worker_;
};

Route file(const char* path, const std::string& name) {
  const char* type = name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                     : name.ends_with(".css") ? "text/css; charset=utf-8"
                                              : "text/html; charset=utf-8";
  const std::string_view content = embedded("daemon/service/page/" + name);
  return {"GET", path != nullptr ? path : "/page/" + name, [=](const Request&) {
            return Reply{200, std::string(content), type};
          }};
}

}  // namespace

std::vector<Route> live_routes(LiveView& view) {
  std::vector<Route> routes{file("/", "index.html")};
  for (const char* name :
       {"page.css", "main.js", "charts.js", "pictures.js", "status.js", "dygraph.min.js", "dygraph.css"})
    routes.push_back(file(nullptr, name));
  const auto throttle = std::make_shared<Throttle>();
  const auto add = [&](const char* path, Reply (*answer)(LiveView&, const Request&)) {
    routes.push_back({"GET", path, [&view, throttle, answer](const Request& request) {
                        return throttle->pass([&] { return answer(view, request); });
                      }});
  };
  add("/live/state", state);
  add("/live/waterfall", waterfall);
  add("/live/values", values);
  add("/live/frame", frame);
  return routes;
}

}  // namespace scatterd
