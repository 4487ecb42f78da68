#pragma once

#include <mutex>

#include "daemon/opencl/api.hpp"
#include "daemon/opencl/tuning.hpp"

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
  double timeout_s() const { return timeout_s_; }
  const cl::Context& context() const { return context_; }
  const cl::Program& program() const { return program_; }

  /// Every batch is uploaded through this one queue, so that the first to start is the first to arrive.
  const cl::CommandQueue& uploads() const { return uploads_; }
  cl::CommandQueue make_queue() const;

 private:
  friend class Queue;

  DeviceInfo info_;
  Tuning tuning_;
  double timeout_s_;
  cl::Device device_;
  cl::Context context_;
  cl::Program program_;
  cl::CommandQueue uploads_;
  mutable std::mutex turn_mutex_;
  mutable cl::Event last_turn_;  ///< The last kernel that was queued in turn.
};

}  // namespace scatterd
