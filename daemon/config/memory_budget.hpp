#pragma once

#include <algorithm>

#include "daemon/base/numbers.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// The one place where `limits.memory_mb` is divided. Every share is in bytes, unless its name says
/// otherwise. docs/developers/architecture.md has the same shares as a table.
class MemoryBudget {
 public:
  explicit MemoryBudget(const LimitsConfig& limits) : total_(limits.memory_mb * mebibyte) {}

  // Several detectors divide the limit, and each has a budget of its own. So has each joined pattern.

  /// Gives the MiB of a detector that has this `share` of what the `joined` patterns leave.
  std::uint64_t detector_mb(double share, std::size_t joined) const {
    const std::size_t left = total_ / mebibyte - (joined > 0 ? total_ / mebibyte / 8 : 0);
    return std::max<std::uint64_t>(1, static_cast<std::uint64_t>(share * static_cast<double>(left)));
  }
  /// Gives the MiB of each of so many joined patterns.
  std::uint64_t joined_mb(std::size_t joined) const {
    return std::max<std::uint64_t>(1, total_ / mebibyte / 8 / joined);
  }
  /// Of a joined pattern's own budget: the detectors' sums that wait for each other.
  std::size_t waiting_parts() const { return total_ / 2; }
  /// Of a joined pattern's own budget: rows on their way to the sinks.
  std::size_t joined_rows() const { return total_ / 4; }

  /// What one device's pipeline may take.
  struct DeviceShares {
    std::size_t slots;           ///< Pinned memory for encoded frames.
    std::size_t decoded_frames;  ///< This is 0 on a GPU, which decodes into its own memory.
    std::size_t results;         ///< Pinned memory for results on their way to the sinks.
  };
  /// The devices have equal shares. A CPU's memory is the host's, so there the decoded frames and a copy of
  /// each slot come out of the budget too.
  DeviceShares for_device(bool is_cpu, std::size_t devices) const {
    const std::size_t own = total_ / devices;
    if (is_cpu) return {own * 5 / 32, own * 10 / 32, own * 9 / 128};
    return {own * 12 / 32, 0, own * 9 / 64};
  }

  /// Messages that wait in the sockets of all inputs.
  std::size_t input_queues() const { return total_ / 8; }
  /// Messages that wait for subscribers.
  std::size_t subscriber_queues() const { return total_ / 8; }
  /// Rows that the writer gathers into chunks.
  std::size_t writer_pages() const { return total_ / 16; }

  // The following come on top of the shares above.

  /// Results that wait for their late values.
  std::size_t pending_results() const { return total_ / 8; }
  /// Late values that came before their frames.
  std::size_t early_values() const { return total_ / 32; }
  /// The live correlator, when the device is a CPU.
  std::size_t cpu_correlator() const { return total_; }
  /// How many reports of shed frames may wait for a sink.
  std::size_t shed_report_count() const { return total_ / mebibyte * 64; }

 private:
  std::size_t total_;
};

}  // namespace scatterd
