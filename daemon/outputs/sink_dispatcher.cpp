#include "daemon/outputs/sink_dispatcher.hpp"

#include <algorithm>

#include "daemon/base/log.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

constexpr std::chrono::milliseconds tick_interval{100}, idle_tick_interval{300};
constexpr int ticks_until_idle = 10;

}  // namespace

void SinkDispatcher::add(const std::string& name, std::unique_ptr<ResultSink> sink) {
  const std::lock_guard lock(mutex_);
  Runner& runner = runners_.emplace_back(Runner{name, std::move(sink)});
  runner.thread = std::thread([this, &runner] { run(runner); });
}

void SinkDispatcher::post(Call call) {
  const auto shared = std::make_shared<const Call>(std::move(call));
  const std::lock_guard lock(mutex_);
  for (Runner& runner : runners_) runner.calls.push_back(shared);
  posted_.notify_all();
}

void SinkDispatcher::wait_for_room(std::size_t most_calls) {
  std::unique_lock lock(mutex_);
  taken_.wait(lock, [&] {
    return std::ranges::all_of(runners_,
                               [&](const Runner& runner) { return runner.calls.size() < most_calls; });
  });
}

void SinkDispatcher::close() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    posted_.notify_all();
  }
  for (Runner& runner : runners_) {
    if (runner.thread.joinable()) runner.thread.join();
    runner.sink.reset();
  }
}

std::map<std::string, std::uint64_t> SinkDispatcher::waiting() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::uint64_t> all;
  for (const Runner& runner : runners_) all[runner.name] = runner.calls.size() + (runner.busy ? 1 : 0);
  return all;
}

std::string SinkDispatcher::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

void SinkDispatcher::call_guarded(Runner& runner, const Call& call) {
  std::string cause;
  try {
    return call(*runner.sink);
  } catch (const std::exception& error) {
    cause = error.what();
  } catch (...) {
    cause = "it gives no reason";
  }
  log_error("the output {} has failed: {}", runner.name, cause);
  const std::lock_guard lock(mutex_);
  if (error_.empty()) error_ = fmt::format("the output {} has failed: {}", runner.name, cause);
}

void SinkDispatcher::run(Runner& runner) {
  Clock::time_point next_tick = Clock::now() + tick_interval;
  for (int idle_ticks = 0;;) {
    std::shared_ptr<const Call> call;
    {
      std::unique_lock lock(mutex_);
      runner.busy = false;
      posted_.wait_until(lock, next_tick, [&] { return closed_ || !runner.calls.empty(); });
      runner.busy = !closed_ || !runner.calls.empty();
      if (!runner.calls.empty()) {
        call = std::move(runner.calls.front());
        runner.calls.pop_front();
        taken_.notify_all();
      } else if (closed_) {
        return;
      }
    }
    if (call) {
      call_guarded(runner, *call);
      idle_ticks = 0;
    }
    call.reset();
    if (Clock::now() >= next_tick) {
      call_guarded(runner, &ResultSink::tick);
      idle_ticks = std::min(idle_ticks + 1, ticks_until_idle);
      next_tick = Clock::now() + (idle_ticks < ticks_until_idle ? tick_interval : idle_tick_interval);
    }
  }
}

}  // namespace scatterd
