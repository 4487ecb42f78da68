#include "daemon/inputs/inputs.hpp"

#include <algorithm>

#include "daemon/config/detectors.hpp"
#include "daemon/inputs/zeromq/zeromq_source.hpp"

namespace scatterd {
namespace {

struct SourceKind {
  std::vector<Protocol> protocols;
  /// Gets all the inputs that have one of these protocols at once, so that their sources can share state.
  std::function<Sources(const Config& config, std::span<const InputConfig> inputs,
                        std::optional<Shape> shape)>
      make;
};

Sources make_sources(const Config& config, std::optional<Shape> shape, OpenSockets& open) {
  const std::vector<SourceKind> kinds{
      {{Protocol::native, Protocol::stream_v2, Protocol::stream_v1},
       [&](const auto&... given) { return make_zeromq_sources(given..., open); }},
  };
  Sources sources;
  for (const SourceKind& kind : kinds) {
    std::vector<InputConfig> inputs = config.inputs;
    std::erase_if(inputs,
                  [&](const auto& input) { return std::ranges::count(kind.protocols, input.protocol) == 0; });
    if (!inputs.empty()) std::ranges::move(kind.make(config, inputs, shape), std::back_inserter(sources));
  }
  if (sources.size() != config.inputs.size()) throw std::logic_error("an input's protocol has no source");
  return sources;
}

}  // namespace

std::vector<Sources> make_sources(const Config& config, const std::deque<Engine>& engines) {
  OpenSockets open;
  std::vector<Sources> all;
  for (const Config& detector : detectors_of(config)) {
    const std::optional<Shape> shape = engines.at(all.size()).shape();
    all.push_back(on_behalf_of(detector.detector, [&] { return make_sources(detector, shape, open); }));
    if (!config.detectors.empty() && detector.late_values)
      std::ranges::move(make_value_sources(detector, config.inputs, open), std::back_inserter(all.back()));
  }
  return all;
}

Inputs::Inputs(Engine& engine, Sources sources) : sources_(std::move(sources)), clock_(sources_.size()) {
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    threads_.emplace_back([this, &engine, i] {
      Intake intake(engine, i, &clock_);
      sources_[i]->run(intake, stop_.get_token());
      intake.set_idle(true);
    });
  }
}

}  // namespace scatterd
