#pragma once

#include <atomic>
#include <deque>

#include "daemon/pipeline/device_pipeline.hpp"

namespace scatterd {

/// All the devices of a config. They take the frames batch by batch. Any thread may use it.
class DevicePipelines {
 public:
  /// `given` stands in for the config's choice. Throws InputError and DeviceError.
  DevicePipelines(const Config& config, std::shared_ptr<Device> given, Profile& profile);

  std::size_t size() const { return all_.size(); }
  DevicePipeline& operator[](std::size_t index) { return all_[index]; }
  std::vector<const Device*> devices() const;

  /// For the next frame: the one whose batch is filling, or else the least busy.
  std::size_t choose();

  /// `deliver` is called by one lane of each device at a time.
  void start(const WorkerPool::Deliver& deliver);

  // As a Batcher's, for all:
  void flush();
  void hurry();

  /// Returns when all results are delivered.
  void finish();

  /// Why a device failed, or nothing.
  std::string failure() const;

  void describe(Status& status) const;

 private:
  std::deque<DevicePipeline> all_;
  std::atomic<std::size_t> latest_ = 0;
};

}  // namespace scatterd
