#pragma once

#include <map>
#include <mutex>

#include "daemon/outputs/live/array_source.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The maps and slices of a daemon's latest scan, under the paths that its file will give them. No file has
/// them all before the scan ends. Any thread may use it.
class LatestScan final : public ArraySource {
 public:
  struct Summary {
    std::uint64_t map_changes = 0, slice_changes = 0;
    std::vector<std::string> series;  ///< The key of each series, where its number less 1 is the index.
    std::map<std::string, std::uint64_t> counts;  ///< Such as "lines_done" and "projections".
    std::map<std::string, std::vector<std::uint64_t>> sizes;
  };

  /// Takes in a band of the maps, or the slices. It passes over any other result.
  void take(const Series& series, const DerivedResult& result);

  Summary summary() const;

  std::vector<std::string> names_in(const std::string& group) const override;
  std::vector<std::uint64_t> sizes(const std::string& path) const override;
  void read_pieces(const std::string& path, std::vector<Stride> strides, const Take& take) const override;

 private:
  /// A map has its own `numbers`, which change. Any other array is a `part` of a result that never does.
  struct Array {
    std::vector<std::uint64_t> sizes;
    std::vector<double> numbers;
    std::shared_ptr<const DerivedResult::Array> part;
  };

  void take_band(const Series& series, const DerivedResult& band);
  void take_slices(const DerivedResult& slices);

  mutable std::mutex mutex_;
  std::uint64_t scan_ = 0;
  Summary summary_;  ///< Its sizes stay empty.
  std::map<std::string, std::shared_ptr<Array>> arrays_;
};

/// Gives a number of an array of any of the types that DerivedResult::add makes.
double number_in(const DerivedResult::Array& array, std::size_t index);
std::vector<double> numbers_of(const DerivedResult::Array& array);

}  // namespace scatterd
