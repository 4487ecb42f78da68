#include "daemon/service/service.hpp"

#include "daemon/config/keys.hpp"
#include "daemon/service/page/routes.hpp"

namespace scatterd {
namespace {

/// An earlier series of the same name may be the one that took it.
std::string given_file(const Engine& engine, const std::string& series) {
  const NextFile next = engine.next_file();
  if (!next.series || next.series->name != series) return "";
  const std::optional<SeriesStatus> latest = engine.series(series, 0);
  return latest && latest->start_time == next.series->start_time ? next.file : "";
}

}  // namespace

Service::Service(const Config& config, std::shared_ptr<Device> device, const std::filesystem::path& file)
    : engine_(config, config.stats ? view_.make_sink() : nullptr, std::move(device)),
      control_(engine_, file) {
  std::string token = read_token(config.access);
  inputs_.emplace(
      config, engine_.shape(),
      Inputs::Handlers{[this](const Message& message, std::size_t input) { engine_.submit(message, input); },
                       [this](std::string_view reason) { engine_.reject(reason); },
                       [this](const std::string& series) { return given_file(engine_, series); }});
  if (!config.stats) return;
  std::vector<Route> routes = control_.routes();
  std::ranges::move(live_routes(view_), std::back_inserter(routes));
  stats_.emplace(*config.stats, control_, std::move(routes), std::move(token));
}

void Service::tick() {
  if (inputs_) engine_.tick(inputs_->quiet_seconds());
}

void Service::drain() {
  control_.close();
  engine_.prepare_to_finish();
  inputs_.reset();
  engine_.finish();
}

}  // namespace scatterd
