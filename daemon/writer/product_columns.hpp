#pragma once

#include "daemon/results/product.hpp"
#include "daemon/writer/column.hpp"

namespace scatterd {

/// The datasets that products go to. Each has as many rows as have come for it, unless it is in a Table.
class ProductColumns {
 public:
  struct Names {
    std::string group, array;  ///< As a Product has them.
    std::string dataset;
  };

  explicit ProductColumns(PageBudget& budget) : budget_(budget) {}

  Column& add(const Node& parent, const Names& names, const ColumnFormat& format, Table* table = nullptr) {
    Column& column = table != nullptr ? table->add(parent, names.dataset, format)
                                      : own_.emplace_back(parent, names.dataset, format, budget_);
    columns_[{names.group, names.array}] = &column;
    return column;
  }

  void put(const Product& product) {
    for (const Product::Array& array : product.arrays) {
      const auto found = columns_.find({product.group, array.form.name});
      if (found != columns_.end()) found->second->put(product.row, array.bytes);
    }
  }

  void write_out() {
    for (Column& column : own_) column.write_out();
  }

 private:
  PageBudget& budget_;
  std::deque<Column> own_;
  std::map<std::pair<std::string, std::string>, Column*> columns_;
};

}  // namespace scatterd
