#include "daemon/service/service.hpp"

namespace scatterd {

Service::Service(const Config& config, std::shared_ptr<Device> device)
    : engine_(config, nullptr, std::move(device)) {
  inputs_.emplace(
      config, engine_.shape(),
      Inputs::Handlers{[this](const Message& message, std::size_t input) { engine_.submit(message, input); },
                       [this](std::string_view reason) { engine_.reject(reason); }});
  if (config.stats) stats_.emplace(*config.stats, engine_);
}

void Service::tick() {
  if (inputs_) engine_.tick(inputs_->quiet_seconds());
}

void Service::drain() {
  engine_.prepare_to_finish();
  inputs_.reset();
  engine_.finish();
}

}  // namespace scatterd
