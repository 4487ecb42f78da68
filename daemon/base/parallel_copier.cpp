#include "daemon/base/parallel_copier.hpp"

#include <algorithm>

#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

constexpr std::size_t chunk_bytes = mebibyte / 8;

}  // namespace

struct ParallelCopier::Task {
  Task(Bytes source, std::uint8_t* target) : from(source), to(target) {}

  void work() {
    for (std::size_t at = 0; (at = taken.fetch_add(chunk_bytes)) < from.size();) {
      const Bytes chunk = from.subspan(at, std::min(chunk_bytes, from.size() - at));
      copy_bytes(chunk, to + at);
      copied += chunk.size();
    }
  }

  Bytes from;
  std::uint8_t* to;
  std::atomic<std::size_t> taken = 0, copied = 0;
};

ParallelCopier::ParallelCopier(std::size_t helpers) {
  for (std::size_t i = 0; i < helpers; ++i)
    helpers_.emplace_back([this](const std::stop_token& stop) { help(stop); });
}

void ParallelCopier::help(const std::stop_token& stop) {
  std::shared_ptr<Task> task;
  while (true) {
    std::unique_lock lock(mutex_);
    if (!posted_.wait(lock, stop, [&] { return latest_ != task; })) return;
    task = latest_;
    lock.unlock();
    task->work();
  }
}

void ParallelCopier::copy(Bytes from, std::uint8_t* to) {
  if (helpers_.empty() || from.size() < mebibyte) {
    copy_bytes(from, to);
    return;
  }
  const auto task = std::make_shared<Task>(from, to);
  {
    const std::lock_guard lock(mutex_);
    latest_ = task;
  }
  posted_.notify_all();
  task->work();
  while (task->copied < from.size()) std::this_thread::yield();
}

}  // namespace scatterd
