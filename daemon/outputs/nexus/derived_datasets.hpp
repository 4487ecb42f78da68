#pragma once

#include "daemon/formats/hdf5/paged_dataset.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The datasets that derived results go to. Each has as many rows as were written to it, unless a
/// DatasetTable sets its length.
class DerivedDatasets {
 public:
  struct Names {
    std::string group, array;  ///< These are the names that a DerivedResult uses.
    std::string dataset;
  };

  explicit DerivedDatasets(PageBudget& budget) : budget_(budget) {}

  PagedDataset& add(const Node& parent, const Names& names, const DatasetFormat& format,
                    DatasetTable* table = nullptr) {
    PagedDataset& dataset = table != nullptr ? table->add(parent, names.dataset, format)
                                             : own_.emplace_back(parent, names.dataset, format, budget_);
    datasets_[{names.group, names.array}] = &dataset;
    return dataset;
  }

  void put(const DerivedResult& derived) {
    for (const DerivedResult::Array& array : derived.arrays) {
      const auto found = datasets_.find({derived.group, array.form.name});
      if (found != datasets_.end()) found->second->put(derived.row, array.bytes);
    }
  }

  void write_out() {
    for (PagedDataset& dataset : own_) dataset.write_out();
  }

 private:
  PageBudget& budget_;
  std::deque<PagedDataset> own_;
  std::map<std::pair<std::string, std::string>, PagedDataset*> datasets_;
};

}  // namespace scatterd
