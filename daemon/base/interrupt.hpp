// Signals, for every program. They are blocked in all threads and taken by a thread that waits for them,
// because PoCL replaces signal handlers.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <initializer_list>
#include <set>
#include <stop_token>

namespace scatterd {

enum class SecondInterrupt { ends_process, ignored };

/// From now on the first SIGINT or SIGTERM only sets `interrupted`, so that the program can end in good
/// order. The `other_signals` lose their default action too, and go to `wait_for_signal`. Call this once,
/// while no other thread runs but ZeroMQ's, since a thread inherits the blocked signals when it starts.
void catch_interrupts(SecondInterrupt second = SecondInterrupt::ends_process,
                      std::initializer_list<int> other_signals = {});

bool interrupted();

/// Returns a token whose stop is requested when the process is interrupted.
std::stop_token interrupt_token();

/// Waits for one of the `other_signals`, until the `timeout` or an interrupt. Returns whether that signal has
/// come since the last call.
bool wait_for_signal(int number, std::chrono::milliseconds timeout);

/// Gives the processes that have sent one of the `other_signals` with sigqueue since the last call.
std::set<pid_t> take_askers();

}  // namespace scatterd
