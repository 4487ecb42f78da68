#include "daemon/service/service.hpp"

#include "daemon/config/keys.hpp"
#include "daemon/service/http/detector_routes.hpp"
#include "daemon/service/page/keep.hpp"
#include "daemon/service/page/routes.hpp"

namespace scatterd {

Service::Service(const Config& config, std::shared_ptr<Device> device, const std::filesystem::path& file)
    : beamline_(
          config, [&](const std::string& name) { return config.stats ? views_[name].make_sink() : nullptr; },
          std::move(device)),
      control_(beamline_, file) {
  std::string token = read_token(config.access);
  std::vector<Sources> sources = make_sources(config, beamline_.engines());
  const KeepRoutes keep_route =
      keep_routes({file, [this] { return beamline_.config(); },
                   [this](const std::string& text) { return control_.replace_config(text); }});
  const PageRoutes page_routes = [&](const Beamline::Member& member) {
    std::vector<HttpRoute> routes = live_routes(views_.at(member.name));
    routes.push_back(keep_route(member.name));
    return routes;
  };
  // The sources start last, since one that shares a socket can be stopped only together with the others.
  if (config.stats)
    stats_.emplace(*config.stats, control_, daemon_routes(beamline_, control_, page_routes),
                   std::move(token));
  for (std::size_t i = 0; i < sources.size(); ++i)
    inputs_.emplace_back(beamline_.engines()[i], std::move(sources[i]));
}

void Service::tick() {
  for (std::size_t i = 0; i < inputs_.size(); ++i) beamline_.tick(i, inputs_[i].quiet_seconds());
}

void Service::stop_inputs() {
  for (Inputs& inputs : inputs_) inputs.stop();
  inputs_.clear();
}

void Service::drain() {
  control_.close();
  beamline_.prepare_to_finish();
  stop_inputs();
  beamline_.finish();
}

}  // namespace scatterd
