#include "daemon/base/interrupt.hpp"

#include <condition_variable>
#include <csignal>
#include <set>
#include <thread>
#include <utility>

namespace scatterd {
namespace {

struct CaughtSignals {
  std::stop_source interrupt;
  std::mutex mutex;
  std::condition_variable_any arrived;
  std::set<int> others;
  std::set<pid_t> askers;
};

/// It is never destroyed, because the waiting thread runs until the process ends.
CaughtSignals& caught() {
  static auto* const signals = new CaughtSignals;
  return *signals;
}

void take_signals(const sigset_t& signals, SecondInterrupt second) {
  for (siginfo_t info{};;) {
    const int number = sigwaitinfo(&signals, &info);
    if (number < 0) continue;  // The process was stopped and continued.
    if (number != SIGINT && number != SIGTERM) {
      const std::lock_guard lock(caught().mutex);
      caught().others.insert(number);
      if (info.si_code == SI_QUEUE) caught().askers.insert(info.si_pid);
      caught().arrived.notify_all();
    } else if (!caught().interrupt.request_stop() && second == SecondInterrupt::ends_process) {
      std::signal(number, SIG_DFL);
      pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
      std::raise(number);
    }
  }
}

}  // namespace

void catch_interrupts(SecondInterrupt second, std::initializer_list<int> other_signals) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  for (const int number : other_signals) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread(take_signals, signals, second).detach();
}

bool interrupted() {
  return caught().interrupt.stop_requested();
}

std::stop_token interrupt_token() {
  return caught().interrupt.get_token();
}

bool wait_for_signal(int number, std::chrono::milliseconds timeout) {
  std::unique_lock lock(caught().mutex);
  caught().arrived.wait_for(lock, interrupt_token(), timeout,
                            [&] { return caught().others.contains(number); });
  return caught().others.erase(number) > 0;
}

std::set<pid_t> take_askers() {
  const std::lock_guard lock(caught().mutex);
  return std::exchange(caught().askers, {});
}

}  // namespace scatterd
