#pragma once

#include <atomic>
#include <deque>

#include "daemon/engine/station.hpp"

namespace scatterd {

/// All the devices of a config. They take the frames batch by batch. Any thread may use it.
class Stations {
 public:
  /// `given` stands in for the config's choice. Throws InputError and DeviceError.
  Stations(const Config& config, std::shared_ptr<Device> given, Profile& profile);

  std::size_t size() const { return all_.size(); }
  Station& operator[](std::size_t index) { return all_[index]; }
  std::vector<const Device*> devices() const;

  /// For the next frame: the one whose batch is filling, or else the least busy.
  std::size_t choose();

  /// `deliver` is called by one lane of each device at a time.
  void start(const Pipeline::Deliver& deliver);

  // As a Batcher's, for all:
  void flush();
  void hurry();

  /// Returns when all results are delivered.
  void finish();

  /// Why a device failed, or nothing.
  std::string failure() const;

  void describe(Status& status) const;

 private:
  std::deque<Station> all_;
  std::atomic<std::size_t> latest_ = 0;
};

}  // namespace scatterd
