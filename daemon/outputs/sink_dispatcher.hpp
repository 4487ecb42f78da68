#pragma once

#include <deque>
#include <functional>
#include <thread>

#include "scatterd/sink.hpp"

namespace scatterd {

/// Runs each sink on a thread of its own, and gives all of them the same calls in the same order.
class SinkDispatcher {
 public:
  using Call = std::function<void(ResultSink&)>;

  ~SinkDispatcher() { close(); }

  /// All sinks must be added from one thread, before the first `post`.
  void add(const std::string& name, std::unique_ptr<ResultSink> sink);

  /// Queues a call for every sink. It never waits, so it may be called with a lock held. The queues are
  /// bounded by the pipeline's memory for results, and by calling `wait_for_room` before taking in each
  /// message.
  void post(Call call);
  void wait_for_room(std::size_t most_calls = 256);

  /// Lets the sinks finish, and destroys them.
  void close();

  /// Counts the calls that are queued or running for each sink, by the sink's name.
  std::map<std::string, std::uint64_t> waiting() const;

  /// Gives the first error that a sink has thrown, or an empty text.
  std::string error() const;

 private:
  struct Runner {
    std::string name;
    std::unique_ptr<ResultSink> sink;
    std::deque<std::shared_ptr<const Call>> calls;
    std::thread thread;
    bool busy = false;
  };

  void run(Runner& runner);
  void call_guarded(Runner& runner, const Call& call);

  mutable std::mutex mutex_;
  std::condition_variable posted_, taken_;
  std::deque<Runner> runners_;
  bool closed_ = false;
  std::string error_;
};

}  // namespace scatterd
