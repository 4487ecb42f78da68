#include "daemon/service/service.hpp"

#include "daemon/config/keys.hpp"
#include "daemon/service/page/keep.hpp"
#include "daemon/service/page/routes.hpp"

namespace scatterd {

Service::Service(const Config& config, std::shared_ptr<Device> device, const std::filesystem::path& file)
    : engine_(config, config.stats ? view_.make_sink() : nullptr, std::move(device)),
      control_(engine_, file) {
  std::string token = read_token(config.access);
  inputs_.emplace(engine_, make_sources(config, engine_.shape()));
  if (!config.stats) return;
  std::vector<Route> routes = control_.routes();
  std::ranges::move(live_routes(view_), std::back_inserter(routes));
  routes.push_back(keep_route({file, [this] { return engine_.config(); },
                               [this](const std::string& text) { return control_.replace_config(text); }}));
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
