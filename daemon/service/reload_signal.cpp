#include "daemon/service/reload_signal.hpp"

#include <csignal>
#include <system_error>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// A process ignores this signal unless it waits for it, so it is harmless if the asker's number is reused.
constexpr int answer_signal = SIGURG;

}  // namespace

void ask_for_reload(pid_t daemon) {
  sigset_t answers;
  sigemptyset(&answers);
  sigaddset(&answers, answer_signal);
  pthread_sigmask(SIG_BLOCK, &answers, nullptr);
  if (sigqueue(daemon, SIGHUP, {}) != 0)
    throw InputError("cannot signal the process {}: {}", daemon, std::generic_category().message(errno));
  const timespec slice{1, 0};
  siginfo_t answer{};
  while (sigtimedwait(&answers, &answer, &slice) < 0 || answer.si_pid != daemon) {
    if (kill(daemon, 0) != 0) throw InputError("the daemon has exited before it reloaded");
  }
  if (answer.si_value.sival_int == 0)
    throw InputError("the reload is refused, and the former config stays; the daemon's log says why");
}

void answer_reload(pid_t asker, bool is_accepted) {
  sigqueue(asker, answer_signal, {.sival_int = is_accepted ? 1 : 0});
}

}  // namespace scatterd
