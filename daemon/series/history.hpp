#pragma once

#include <deque>
#include <unordered_map>

#include "daemon/series/account.hpp"

namespace scatterd {

/// The latest closed series, by name. The oldest are dropped once there are more than 10,000, or their `meta`
/// exceeds 32 MiB in all.
class History {
 public:
  void add(ClosedSeries closed);
  const ClosedSeries* find(const std::string& name) const;
  const ClosedSeries* latest() const { return all_.empty() ? nullptr : &all_.back(); }
  std::vector<ClosedSeries> newest(std::size_t count) const;  ///< Gives the latest first.

 private:
  std::deque<ClosedSeries> all_;
  std::unordered_map<std::string, const ClosedSeries*> by_name_;
  std::size_t meta_bytes_ = 0;
};

}  // namespace scatterd
