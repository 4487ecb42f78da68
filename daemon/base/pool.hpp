#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

namespace scatterd {

/// A fixed set of reusable items. `borrow` blocks until one is free, which gives back-pressure. An item
/// returns to the pool when the last copy of its pointer is destroyed, on any thread, even after the pool
/// itself.
template <class T>
class Pool {
 public:
  void add(std::unique_ptr<T> item) { shared_->put(std::move(item)); }

  std::shared_ptr<T> borrow() {
    std::unique_lock lock(shared_->mutex);
    shared_->returned.wait(lock, [&] { return !shared_->free.empty(); });
    T* item = shared_->free.back().release();
    shared_->free.pop_back();
    lock.unlock();
    return {item, [shared = shared_](T* back) { shared->put(std::unique_ptr<T>(back)); }};
  }

  std::size_t available() const {
    const std::lock_guard lock(shared_->mutex);
    return shared_->free.size();
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::condition_variable returned;
    std::vector<std::unique_ptr<T>> free;

    void put(std::unique_ptr<T> item) {
      const std::lock_guard lock(mutex);
      free.push_back(std::move(item));
      returned.notify_one();
    }
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace scatterd
