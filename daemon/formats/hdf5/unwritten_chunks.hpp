#pragma once

#include <cstdint>
#include <map>

namespace scatterd {

/// Knows which chunks of a dataset are surely not in the file: all past the highest one written, and the
/// latest gaps below it. Frames that several threads bring leave such gaps all the time.
class UnwrittenChunks {
 public:
  bool contains(std::uint64_t chunk) const { return range_of(chunk) != ranges_.end(); }

  /// Notes that a chunk, which it contains, is being written.
  void erase(std::uint64_t chunk) {
    const auto [end, begin] = *range_of(chunk);
    ranges_.erase(end);
    if (begin < chunk) ranges_[chunk] = begin;
    if (chunk + 1 < end) ranges_[end] = chunk + 1;
    if (ranges_.size() > most_ranges) ranges_.erase(ranges_.begin());
  }

 private:
  static constexpr std::size_t most_ranges = 64;
  using Ranges =
      std::map<std::uint64_t, std::uint64_t>;  ///< The key is a range's end, and the value its start.

  Ranges::const_iterator range_of(std::uint64_t chunk) const {
    const auto found = ranges_.upper_bound(chunk);
    return found != ranges_.end() && found->second <= chunk ? found : ranges_.end();
  }

  Ranges ranges_{{UINT64_MAX, 0}};
};

}  // namespace scatterd
