#include "daemon/inputs/inputs.hpp"

#include <algorithm>

#include "daemon/inputs/zeromq/zeromq_source.hpp"

namespace scatterd {
namespace {

struct SourceKind {
  std::vector<Protocol> protocols;
  /// Gets all the inputs that have one of these protocols at once, so that their sources can share state.
  Sources (*make)(const Config& config, std::span<const InputConfig> inputs, std::optional<Shape> shape);
};

}  // namespace

Sources make_sources(const Config& config, std::optional<Shape> shape) {
  const std::vector<SourceKind> kinds{
      {{Protocol::native, Protocol::stream_v2, Protocol::stream_v1}, make_zeromq_sources},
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
