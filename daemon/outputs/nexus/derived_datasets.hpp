#pragma once

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The datasets that products go to. Each has as many rows as have come for it, unless it is in a
/// DatasetTable.
class DerivedDatasets {
 public:
  struct Names {
    std::string group, array;  ///< As a DerivedResult has them.
    std::string dataset;
  };

  explicit DerivedDatasets(PageBudget& budget) : budget_(budget) {}

  PagedDataset& add(const Node& parent, const Names& names, const DatasetFormat& format,
                    DatasetTable* table = nullptr) {
    PagedDataset& column = table != nullptr ? table->add(parent, names.dataset, format)
                                            : own_.emplace_back(parent, names.dataset, format, budget_);
    columns_[{names.group, names.array}] = &column;
    return column;
  }

  void put(const DerivedResult& derived) {
    for (const DerivedResult::Array& array : derived.arrays) {
      const auto found = columns_.find({derived.group, array.form.name});
      if (found != columns_.end()) found->second->put(derived.row, array.bytes);
    }
  }

  void write_out() {
    for (PagedDataset& column : own_) column.write_out();
  }

 private:
  PageBudget& budget_;
  std::deque<PagedDataset> own_;
  std::map<std::pair<std::string, std::string>, PagedDataset*> columns_;
};

}  // namespace scatterd
