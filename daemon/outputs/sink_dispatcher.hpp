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

  /// Before the first `post`, from one thread.
  void add(const std::string& name, std::unique_ptr<ResultSink> sink);

  /// Never waits, so it may be called with a lock held. What bounds the calls that wait is the pipeline's
  /// memory for results, and `wait_for_room` before each message is taken in.
  void post(Call call);
  void wait_for_room(std::size_t most_calls = 256);

  /// Lets the sinks finish, and destroys them.
  void close();

  std::map<std::string, std::uint64_t> waiting() const;  ///< Calls, with the one in hand, by the sink's name.

 private:
  struct Runner {
    std::string name;
    std::unique_ptr<ResultSink> sink;
    std::deque<std::shared_ptr<const Call>> calls;
    std::thread thread;
    bool busy = false;
  };

  void run(Runner& runner);

  mutable std::mutex mutex_;
  std::condition_variable posted_, taken_;
  std::deque<Runner> runners_;
  bool closed_ = false;
};

}  // namespace scatterd
