#include "daemon/stages/decode/dense_frames.hpp"

#include <fmt/core.h>

namespace scatterd {

std::string describe_fault(const FrameEntry& entry, const FrameFormat& format) {
  switch (entry.fault) {
    case Fault::cut_value:
      return "the byte_offset stream is truncated inside a value";
    case Fault::wrong_count:
      return fmt::format("the byte_offset stream is {}: it holds {} pixels, but a {} frame has {}",
                         entry.detail < format.shape.pixels() ? "truncated" : "overlong", entry.detail,
                         to_string(format.shape), format.shape.pixels());
    case Fault::bad_block:
      return fmt::format("block {} of the {} stream is corrupt", entry.detail, name_of(format.encoding));
    default:
      return "the frame could not be read";
  }
}

}  // namespace scatterd
