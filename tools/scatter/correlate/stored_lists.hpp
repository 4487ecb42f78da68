#pragma once

#include "daemon/base/opencl/queue.hpp"
#include "tools/scatter/files/stored_events.hpp"

namespace scatterd {

/// The frames [first, last). Every `binning` consecutive frames are summed into one point in time.
struct FrameRange {
  /// Throws InputError unless the range is within the file and has at least `step` frames. Frames that do not
  /// fill a last point are left out.
  FrameRange(const StoredEvents& stored, std::uint64_t from, std::optional<std::uint64_t> to,
             std::uint64_t step);

  std::uint64_t points() const { return (last - first) / binning; }

  std::uint64_t first, last, binning;
  std::uint64_t events = 0;  ///< Counted before binning.
};

/// Pixel-major lists on the host.
struct StoredLists {
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint32_t> times, counts;
};

/// The memory that `lists_of` takes, on the host and on the device together.
std::size_t bytes_for_lists(Shape shape, const FrameRange& range);

StoredLists lists_of(const StoredEvents& stored, const FrameRange& range, const Device& device,
                     Profile& profile);

}  // namespace scatterd
