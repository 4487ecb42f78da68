// Datasets that grow by rows. Every function needs h5::lock() held, and throws h5::Error.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "daemon/formats/hdf5/node.hpp"
#include "scatterd/frame.hpp"

namespace scatterd {

/// A chunked dataset whose first axis is unlimited.
class GrowingDataset {
 public:
  /// Sets the chunk shape in `creation`, which may already have a fill value or a filter.
  GrowingDataset(const Node& group, const std::string& name, hid_t type,
                 const std::vector<hsize_t>& row_shape, std::size_t chunk_rows, hid_t creation);

  const Node& node() const { return node_; }
  std::uint64_t rows() const { return shape_[0]; }
  void grow_to(std::uint64_t rows);

  /// Stores a whole chunk as it is, bypassing HDF5's cache and filters.
  void write_chunk(std::uint64_t first_row, Bytes chunk) const;
  void write_rows(std::uint64_t first_row, std::uint64_t count, const void* data) const;

 private:
  std::vector<hsize_t> shape_;
  Node node_;
};

/// The memory that PagedDatasets share for their pages. Each may hold one page even if that exceeds the
/// limit.
struct PageBudget {
  std::size_t limit = 0;
  std::size_t used = 0;
};

struct DatasetFormat {
  hid_t type = H5I_INVALID_HID;
  std::vector<hsize_t> row_shape;  ///< Empty for one value a row.
  std::size_t most_chunk_rows = 1024;
  bool compressed = false;  ///< With shuffle and deflate, which every HDF5 library reads.
};

/// A dataset that takes rows in any order; those never given are NaN, or zero if they are not floating point.
/// Rows are collected in pages, each a chunk in memory, and a page is written once it is full. So in a stream
/// that is roughly in order, each byte is copied once and written once.
class PagedDataset {
 public:
  PagedDataset(const Node& group, const std::string& name, const DatasetFormat& format, PageBudget& budget);
  PagedDataset(const PagedDataset&) = delete;
  PagedDataset& operator=(const PagedDataset&) = delete;
  ~PagedDataset() { budget_.used -= pages_.size() * page_bytes(); }

  const Node& node() const { return dataset_.node(); }

  /// Makes the dataset grow to at least `rows` at the next write.
  void expect(std::uint64_t rows) { rows_ = std::max(rows_, rows); }

  /// Sets one or more whole rows.
  void put(std::uint64_t first_row, Bytes rows);

  template <class T>
  void put_value(std::uint64_t row, T value) {
    put(row, bytes_of(std::span<const T>(&value, 1)));
  }

  /// Writes all buffered rows to HDF5. It does not flush the file.
  void write_out();

 private:
  struct RowRange {
    std::size_t begin, end;  ///< Rows within a page.
  };
  struct Page {
    std::unique_ptr<std::uint8_t[]> bytes;
    std::vector<RowRange> ranges;  ///< The rows that are set, in the order given.
    std::size_t rows_put = 0;
  };
  using Pages = std::map<std::uint64_t, Page>;

  std::size_t page_bytes() const { return chunk_rows_ * row_bytes_; }
  void put_in_page(std::uint64_t chunk, RowRange range, Bytes rows);
  void write_page(Pages::iterator page);
  void write_whole(std::uint64_t chunk, const std::uint8_t* bytes);
  void write_range(std::uint64_t chunk, RowRange range, const std::uint8_t* page);
  void write_queued();
  void fill_gap(Page& page, RowRange range) const;

  std::vector<std::uint8_t> fill_value_;  ///< The bytes of one element.
  std::size_t row_bytes_, chunk_rows_;
  GrowingDataset dataset_;
  PageBudget& budget_;
  Pages pages_;
  bool compressed_;
  /// Complete chunks, with their indices, that wait to be compressed in parallel.
  std::vector<std::pair<std::uint64_t, std::vector<std::uint8_t>>> queued_;
  std::uint64_t rows_ = 0;
  std::uint64_t first_unwritten_chunk_ = 0;  ///< No chunk from this one on is in the file.
};

/// PagedDatasets that are kept at the same number of rows.
class DatasetTable {
 public:
  explicit DatasetTable(PageBudget& budget) : budget_(budget) {}

  PagedDataset& add(const Node& group, const std::string& name, const DatasetFormat& format) {
    PagedDataset& dataset = datasets_.emplace_back(group, name, format, budget_);
    dataset.expect(rows_);
    return dataset;
  }

  std::uint64_t rows() const { return rows_; }

  void expect(std::uint64_t rows) {
    rows_ = std::max(rows_, rows);
    for (PagedDataset& dataset : datasets_) dataset.expect(rows_);
  }

  void write_out() {
    for (PagedDataset& dataset : datasets_) dataset.write_out();
  }

 private:
  PageBudget& budget_;
  std::deque<PagedDataset> datasets_;
  std::uint64_t rows_ = 0;
};

}  // namespace scatterd
