#include "daemon/series/row_states.hpp"

namespace scatterd {

FrameState RowStates::state(std::uint64_t id) const {
  if (id / page_rows < done_pages_) return FrameState::done;
  const auto page = pages_.find(id / page_rows);
  return page == pages_.end() ? FrameState::missing : page->second.states[id % page_rows];
}

void RowStates::set(std::uint64_t id, FrameState state) {
  Page& page = pages_[id / page_rows];
  page.states[id % page_rows] = state;
  if (state != FrameState::done || ++page.done < page_rows) return;
  for (auto first = pages_.find(done_pages_); first != pages_.end() && first->second.done == page_rows;
       first = pages_.find(++done_pages_)) {
    pages_.erase(first);
  }
}

}  // namespace scatterd
