#include "daemon/series/history.hpp"

#include "daemon/base/numbers.hpp"

namespace scatterd {

void History::add(ClosedSeries closed) {
  closed.end.late_announcement.reset();
  meta_bytes_ += closed.series->announcement.meta.size();
  const ClosedSeries& added = all_.emplace_back(std::move(closed));
  by_name_[added.series->name] = &added;
  while (all_.size() > 1 && (all_.size() > 10'000 || meta_bytes_ > 32 * mebibyte)) {
    const Series& oldest = *all_.front().series;
    if (find(oldest.name) == &all_.front()) by_name_.erase(oldest.name);
    meta_bytes_ -= oldest.announcement.meta.size();
    all_.pop_front();
  }
}

std::vector<ClosedSeries> History::newest(std::size_t count) const {
  return {all_.rbegin(), all_.rbegin() + static_cast<std::ptrdiff_t>(std::min(count, all_.size()))};
}

const ClosedSeries* History::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

}  // namespace scatterd
