// The device's record of each frame of a batch; kernels/common.cl has the same types.
#pragma once

#include <cstdint>
#include <string>

#include "daemon/base/opencl/memory.hpp"

namespace scatterd {

enum class Fault : std::uint32_t { none, unread, cut_value, wrong_count, bad_block };

struct FrameEntry {
  std::uint32_t offset = 0, bytes = 0;
  std::uint32_t first_piece = 0, pieces = 0;  ///< Its tiles or blocks among those of the batch.
  float monitor = 1;
  Fault fault = Fault::none;
  std::uint32_t detail = ~0U;  ///< The pixels found, for `wrong_count`; the block, for `bad_block`.
  std::uint32_t events = 0;
};

/// A decoded batch on the device.
struct DenseFrames {
  Shape shape;
  Dtype dtype = Dtype::int32;
  std::uint32_t count = 0;
  std::uint64_t stride = 0;  ///< Bytes from one frame to the next.
  Buffer pixels;
  Buffer table;

  std::uint32_t type_code() const { return static_cast<std::uint32_t>(dtype); }
};

/// Says what is wrong with a frame whose entry has a fault.
std::string describe_fault(const FrameEntry& entry, const FrameFormat& format);

}  // namespace scatterd
