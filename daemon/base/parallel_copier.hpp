#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <thread>
#include <vector>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Copies large frames on several cores, since one core takes longer to copy a frame than a GPU to reduce it.
class ParallelCopier {
 public:
  explicit ParallelCopier(std::size_t helpers);

  /// Any thread may call this. The caller copies too, so it never waits for a helper to become free.
  void copy(Bytes from, std::uint8_t* to);

 private:
  struct Task;
  void help(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::shared_ptr<Task> latest_;
  std::vector<std::jthread> helpers_;
};

}  // namespace scatterd
