#pragma once

#include <map>
#include <mutex>

#include "daemon/base/numbers.hpp"
#include "daemon/base/opencl/api.hpp"
#include "daemon/base/opencl/tuning.hpp"

namespace scatterd {

/// A device with the kernels built for it. Any thread may use it; it must outlive its buffers and queues.
class Device {
 public:
  Device(const DeviceInfo& info, const Tuning& tuning, double timeout_s = DeviceConfig().timeout_s);
  Device(const DeviceInfo& info, const DeviceConfig& config)
      : Device(info, tuning_for(info), config.timeout_s) {}
  explicit Device(const DeviceConfig& config) : Device(choose_device(list_devices(), config), config) {}

  const DeviceInfo& info() const { return info_; }
  const Tuning& tuning() const { return tuning_; }

  /// The number of work-groups for a kernel that loops over `count` items with FOR_SHARE.
  std::size_t groups_for(std::size_t count) const {
    return divide_up(count, std::size_t{tuning_.map_lanes} * tuning_.map_share);
  }
  double timeout_s() const { return timeout_s_; }
  const cl::Context& context() const { return context_; }
  const cl::Program& program() const { return program_; }

  /// These compile another program, and `build` also caches it on disk. Both throw DeviceError with the
  /// compiler's log.
  cl::Program build(const std::string& source, const std::string& options) const;
  cl::Program compile(const std::string& source, const std::string& options) const;

  /// Every batch is uploaded through this one queue, so that the first to start is the first to arrive.
  const cl::CommandQueue& uploads() const { return uploads_; }
  cl::CommandQueue make_queue() const;

 private:
  friend class Queue;

  cl::Program load_or_compile(const std::string& name, const std::string& source,
                              const std::string& options) const;

  DeviceInfo info_;
  Tuning tuning_;
  double timeout_s_;
  cl::Device device_;
  cl::Context context_;
  mutable std::mutex built_mutex_;
  mutable std::map<std::string, cl::Program> built_;  ///< By their names in the cache.
  cl::Program program_;
  cl::CommandQueue uploads_;
  mutable std::mutex turn_mutex_;
  mutable cl::Event last_turn_;  ///< The last kernel of the latest Queue::in_turn.
};

}  // namespace scatterd
