#pragma once

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// Gives the format of a list that is compressed, such as a ragged column's.
DatasetFormat list_format(hid_t type);

/// The datasets of one column group. A fixed column has a row for each frame. A ragged column is one list in
/// the order of arrival, and the datasets `start` and `length` give each frame's place in the group's lists.
/// Every function needs h5::lock() held.
class ColumnDatasets {
 public:
  /// Makes the group as an NXcollection with its axes, unless `entry` has it already. `frames` is the
  /// announced length of the series, which keeps the chunks of a short one small. `first` are the results
  /// that come first, if they are known, and decide the size of the lists' chunks.
  ColumnDatasets(const Node& entry, const ColumnGroup& group, std::optional<std::uint64_t> frames,
                 const SeriesResults* first, DatasetTable& per_frame, PageBudget& budget);

  /// Takes this group's cells of the done frames.
  void put(const SeriesResults& results);
  void write_out_lists() { lists_.write_out(); }
  std::uint64_t dead_bytes() const { return lists_.dead_bytes(); }

 private:
  void put_lists(const SeriesResults& results, const GroupResults& group);
  bool is_stored(const ReducedFrame& result) const;

  std::string name_;
  std::uint64_t every_;
  DatasetTable lists_;
  std::map<std::string, PagedDataset*> fixed_, ragged_;  ///< The key is the column's name.
  PagedDataset *start_ = nullptr, *length_ = nullptr;
};

}  // namespace scatterd
