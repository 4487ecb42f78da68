#pragma once

#include "daemon/formats/stack.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Says whether `location` stands for a result file's events: it ends in `::/entry/events`, or it is a result
/// file that has events and no frames.
bool names_stored_events(const std::string& location);

/// Opens those events as frames in the encoding `events`, with the file's mask.
std::unique_ptr<Stack> open_event_stack(const std::string& location);

/// Says in what ways reducing those events with `config` differs from reducing their frames.
std::vector<std::string> cautions_for_events(const std::string& location, const Config& config);

}  // namespace scatterd
