#pragma once

#include <array>
#include <unordered_map>

#include "scatterd/series.hpp"

namespace scatterd {

/// The state of each row of a series. Memory follows the rows that are neither missing nor in the unbroken
/// run of done rows from 0, so neither a long series nor a jump in its ids takes much.
class RowStates {
 public:
  FrameState state(std::uint64_t id) const;
  void set(std::uint64_t id, FrameState state);  ///< Not for a row that is done.

 private:
  static constexpr std::uint64_t page_rows = 128;
  struct Page {
    std::array<FrameState, page_rows> states{};
    std::uint8_t done = 0;
  };

  std::uint64_t done_pages_ = 0;
  std::unordered_map<std::uint64_t, Page> pages_;
};

}  // namespace scatterd
