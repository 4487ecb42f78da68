#include "daemon/pipeline/device_pipelines.hpp"

#include "daemon/base/log.hpp"

namespace scatterd {

Devices open_devices(const Config& config, std::shared_ptr<Device> given) {
  Devices devices;
  if (given) {
    devices.push_back(std::move(given));
  } else {
    for (const DeviceConfig& choice : config.all_devices())
      devices.push_back(std::make_shared<Device>(choice));
  }
  for (const std::shared_ptr<Device>& device : devices) {
    const DeviceStatus& chosen = device->info().status;
    log_info("running on the {} {} ({})",
             chosen.type == "gpu"   ? "GPU"
             : chosen.type == "cpu" ? "CPU"
                                    : "device",
             chosen.name, chosen.platform);
  }
  return devices;
}

DevicePipelines::DevicePipelines(const Config& config, const Devices& devices, Profile& profile) {
  for (const std::shared_ptr<Device>& device : devices) all_.emplace_back(config, device, profile);
}

std::vector<const Device*> DevicePipelines::devices() const {
  std::vector<const Device*> devices;
  devices.reserve(all_.size());
  for (const DevicePipeline& pipeline : all_) devices.push_back(pipeline.device.get());
  return devices;
}

std::size_t DevicePipelines::choose() {
  const std::size_t latest = latest_;
  if (all_.size() == 1 || all_[latest].batcher.is_filling()) return latest;
  std::size_t best = (latest + 1) % all_.size();
  for (std::size_t step = 2; step <= all_.size(); ++step) {
    const std::size_t index = (latest + step) % all_.size();
    if (all_[index].batcher.free_slots() > all_[best].batcher.free_slots()) best = index;
  }
  latest_ = best;
  return best;
}

void DevicePipelines::start(const WorkerPool::Deliver& deliver) {
  for (DevicePipeline& pipeline : all_)
    pipeline.workers.start([&pipeline] { return pipeline.batcher.next(); }, deliver);
}

void DevicePipelines::flush() {
  for (DevicePipeline& pipeline : all_) pipeline.batcher.flush();
}

void DevicePipelines::hurry() {
  for (DevicePipeline& pipeline : all_) pipeline.batcher.hurry();
}

void DevicePipelines::finish() {
  for (DevicePipeline& pipeline : all_) pipeline.batcher.close();
  for (DevicePipeline& pipeline : all_) pipeline.workers.join();
}

std::string DevicePipelines::failure() const {
  for (const DevicePipeline& pipeline : all_) {
    if (std::string failure = pipeline.workers.failure(); !failure.empty()) return failure;
  }
  return "";
}

void DevicePipelines::describe(Status& status) const {
  for (const DevicePipeline& pipeline : all_) {
    status.devices.push_back(pipeline.device->info().status);
    status.devices.back().frames = pipeline.workers.frames();
    status.queues["batches"] += pipeline.batcher.waiting();
    status.queues["slots_in_use"] += pipeline.limits.slots - pipeline.batcher.free_slots();
  }
  status.device = status.devices.front();
}

}  // namespace scatterd
