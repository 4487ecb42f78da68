#pragma once

#include "daemon/base/thread_pool.hpp"

namespace scatterd {

/// Runs jobs that briefly need much memory, all on one thread. malloc keeps freed memory for the thread that
/// freed it, so otherwise each of a server's many threads would come to hold as much as its largest job.
class JobThread {
 public:
  /// Runs `job` when no other is running, and returns its result or rethrows its exception.
  template <class Job>
  auto run(Job job) {
    return thread_.start(std::move(job)).get();
  }

 private:
  ThreadPool thread_{1};
};

}  // namespace scatterd
