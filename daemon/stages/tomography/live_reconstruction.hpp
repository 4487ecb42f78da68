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
  /// `look` is called on that thread.
  LiveReconstruction(std::uint64_t scan, const Device& device, std::function<SinogramState()> look);

  /// Results can only be given out with a series that is open: the one that was attached last. Any pointer
  /// that is its own names it.
  void attach(const void* series, SliceSetting setting, Accumulator::Emit emit);
  void detach(const void* series);

  /// Asks for an update, and does not wait for it.
  void request();
  /// Waits for the updates that were asked for, if that takes little time beside the `line_s` that a line has
  /// taken. Otherwise they go out with the next series.
  void wait_if_quick(double line_s);
  /// Gives the series the final slices, with all their voxels analysed, and waits for that. If it
  /// `is_watched`, results come meanwhile too. Throws DeviceError.
  void finish(const void* series, bool is_watched);

 private:
  struct Listener {
    const void* series;
    SliceSetting setting;
    Accumulator::Emit emit;
  };

  void run(const std::stop_token& stop);
  void update(const std::stop_token& stop, std::unique_lock<std::mutex>& lock);
  void rest(const std::stop_token& stop, std::unique_lock<std::mutex>& lock);
  void make_final(const Listener& listener, bool is_watched);
  void give_out();

  bool is_cpu_;
  std::function<SinogramState()> look_;
  Reconstruction reconstruction_;

  std::mutex mutex_;  ///< Guards what follows.
  std::condition_variable_any changed_;
  std::vector<Listener> listeners_;
  SliceSetting setting_;
  std::vector<DerivedResult> waiting_;  ///< The latest results, if no series was open to take them.
  std::uint64_t requested_ = 0, begun_ = 0, given_ = 0;  ///< These count the requests.
  bool is_awaited_ = false, is_busy_ = false, has_failed_ = false;
  std::packaged_task<void()> final_;
  double last_update_s_ = 0.05;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace scatterd
