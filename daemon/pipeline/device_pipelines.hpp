#pragma once

#include <atomic>
#include <deque>

#include "daemon/pipeline/device_pipeline.hpp"

namespace scatterd {

using Devices = std::vector<std::shared_ptr<Device>>;

/// Opens the config's devices, unless one is `given` in their place. Throws InputError and DeviceError.
Devices open_devices(const Config& config, std::shared_ptr<Device> given);

/// The pipelines of all devices of a config, which share out the frames batch by batch. Any thread may use
/// it.
class DevicePipelines {
 public:
  /// Throws DeviceError.
  DevicePipelines(const Config& config, const Devices& devices, Profile& profile);

  std::size_t size() const { return all_.size(); }
  DevicePipeline& operator[](std::size_t index) { return all_[index]; }
  std::vector<const Device*> devices() const;

  /// Gives the index of the device for the next frame: the one whose batch is filling, or else the one with
  /// the most free slots.
  std::size_t choose();

  /// Starts the batch workers. Those of one device call `deliver` in turn, but several devices may call it at
  /// once.
  void start(const WorkerPool::Deliver& deliver);

  // These call the function of the same name on every device's Batcher.
  void flush();
  void hurry();

  /// Returns when all results are delivered.
  void finish();

  /// Says why a device failed, or is empty.
  std::string failure() const;

  void describe(Status& status) const;

 private:
  std::deque<DevicePipeline> all_;
  std::atomic<std::size_t> latest_ = 0;
};

}  // namespace scatterd
