#pragma once

#include <typeindex>

#include "daemon/base/opencl/queue.hpp"

namespace scatterd {

/// One thread's command queue on a device, and the working memory that stages keep there. Device memory is
/// slow to get, so a workspace lasts across batches, series and reloads.
class Workspace {
 public:
  Workspace(const Device& device, Profile& profile) : queue_(device, profile) {}

  Queue& queue() { return queue_; }

  /// Gives the workspace's one object of the type `T`. The first call makes it from the queue and
  /// `arguments`.
  template <class T, class... Arguments>
  T& get(const Arguments&... arguments) {
    std::shared_ptr<void>& object = objects_[typeid(T)];
    if (!object) object = std::make_shared<T>(queue_, arguments...);
    return *static_cast<T*>(object.get());
  }

 private:
  Queue queue_;
  std::map<std::type_index, std::shared_ptr<void>> objects_;
};

}  // namespace scatterd
