#pragma once

namespace scatterd {

/// From now on a first SIGINT or SIGTERM only sets `interrupted`, so that a series can be ended in good
/// order; a second one ends the process.
void catch_interrupts();

bool interrupted();

}  // namespace scatterd
