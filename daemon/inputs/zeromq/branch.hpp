#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "daemon/base/zeromq/socket.hpp"

namespace scatterd {

/// Carries the messages of one detector's socket to another detector that has the same input. The messages
/// are shared, not copied, and each detector reads them on a thread of its own.
class Branch {
 public:
  using Shared = std::shared_ptr<const Multipart>;

  /// Waits while the other detector is a few messages behind.
  void push(Shared message) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return messages_.size() < most_messages; });
    messages_.push_back(std::move(message));
    changed_.notify_all();
  }

  /// Says whether the socket is being read and is empty.
  void set_idle(bool idle) {
    const std::lock_guard lock(mutex_);
    is_idle_ = idle;
    changed_.notify_all();
  }

  /// Says that no more messages will come.
  void close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

  struct News {
    Shared message;
    bool is_idle = false, is_over = false;
  };
  /// Waits for a message, for the end, or for the socket's state to differ from `was_idle`, but at most a
  /// second.
  News next(bool was_idle) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(1),
                      [&] { return !messages_.empty() || is_closed_ || is_idle_ != was_idle; });
    if (messages_.empty()) return {nullptr, is_idle_, is_closed_};
    News news{std::move(messages_.front())};
    messages_.pop_front();
    changed_.notify_all();
    return news;
  }

 private:
  static constexpr std::size_t most_messages = 2;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Shared> messages_;
  bool is_idle_ = false, is_closed_ = false;
};

}  // namespace scatterd
