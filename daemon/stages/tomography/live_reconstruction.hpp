#pragma once

#include <condition_variable>
#include <future>
#include <thread>

#include "daemon/stages/tomography/reconstruction.hpp"

namespace scatterd {

/// Keeps the slices of a scan up to date on a thread of its own, so that no frame waits for them. It always
/// takes the latest lines, and so skips updates if lines come faster than it can reconstruct.
class LiveReconstruction {
 public:
  /// The series with which results go out.
  struct Listener {
    SliceSetting setting;
    Accumulator::Emit emit;
  };

  /// `look` is called on that thread.
  LiveReconstruction(std::uint64_t scan, const Device& device, std::function<SinogramState()> look);

  /// From now on, updates go out with this series, even after it has closed. The last slices of a line would
  /// otherwise have to wait for the next line.
  void follow(Listener series);

  /// Asks for an update, and does not wait for it.
  void request();
  /// Gives the series the final slices, with all their voxels analysed, and waits for that. If it
  /// `is_watched`, results come meanwhile too. Throws DeviceError.
  void finish(const Listener& series, bool is_watched);

 private:
  void run(const std::stop_token& stop);
  void update(const std::stop_token& stop, std::unique_lock<std::mutex>& lock);
  void rest(const std::stop_token& stop, std::unique_lock<std::mutex>& lock);
  void make_final(const Listener& listener, bool is_watched);

  bool is_cpu_;
  std::function<SinogramState()> look_;
  Reconstruction reconstruction_;

  std::mutex mutex_;  ///< Guards what follows.
  std::condition_variable_any changed_;
  Listener listener_;
  bool is_requested_ = false, is_busy_ = false, has_failed_ = false;
  std::packaged_task<void()> final_;
  double last_update_s_ = 0.05;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace scatterd
