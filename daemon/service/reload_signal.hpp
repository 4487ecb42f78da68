// A reload by signal whose sender learns the outcome, as `systemctl reload` must.
#pragma once

#include <sys/types.h>

namespace scatterd {

/// Sends SIGHUP to a daemon, and returns once it has reloaded. Throws InputError if it refuses or exits.
void ask_for_reload(pid_t daemon);

/// Tells a process that waits in `ask_for_reload` the outcome.
void answer_reload(pid_t asker, bool is_accepted);

}  // namespace scatterd
