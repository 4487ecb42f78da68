#pragma once

#include <array>
#include <unordered_map>

#include "scatterd/series.hpp"

namespace scatterd {

/// The state of each row of a series. Pages of rows are allocated on first use, and freed once they and all
/// earlier rows are done, so neither a long series nor a jump in its ids takes much memory.
class RowStates {
 public:
  FrameState state(std::uint64_t id) const;
  void set(std::uint64_t id, FrameState state);  ///< The row must not be done already.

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
