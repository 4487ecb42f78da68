// Datasets that grow by rows. Every function needs h5::lock() held, and throws h5::Error.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "daemon/base/thread_pool.hpp"
#include "daemon/formats/hdf5/node.hpp"
#include "daemon/formats/hdf5/unwritten_chunks.hpp"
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

  /// Stores a whole chunk as it is, bypassing HDF5's cache and filters. With an `owner` that keeps it valid,
  /// it may be written behind.
  void write_chunk(std::uint64_t first_row, Bytes chunk, std::shared_ptr<const void> owner = {}) const;
  void write_rows(std::uint64_t first_row, std::uint64_t count, const void* data) const;

 private:
  std::vector<hsize_t> shape_;
  Node node_;
};

/// The memory and the threads that PagedDatasets share. Each may hold one page, and a few chunks that are
/// being compressed, even if that exceeds the limit.
struct PageBudget {
  explicit PageBudget(std::size_t bytes = 0);

  std::size_t limit;
  std::size_t used = 0;
  ThreadPool compressors;
};

struct DatasetFormat {
  hid_t type = H5I_INVALID_HID;
  std::vector<hsize_t> row_shape;  ///< Empty for one value a row.
  std::size_t most_chunk_rows = 1024;
  bool compressed = false;  ///< With shuffle and deflate, which every HDF5 library reads.
};

/// A dataset that takes rows in any order; those never given are NaN, or zero if they are not floating point.
/// Rows are collected in pages, each a chunk in memory, and a page is written once it is full. So in a stream
/// that is roughly in order, each byte is copied once and written once. Chunks are compressed in the
/// background, and written in their order by a later call.
class PagedDataset {
 public:
  PagedDataset(const Node& group, const std::string& name, const DatasetFormat& format, PageBudget& budget);
  PagedDataset(const PagedDataset&) = delete;
  PagedDataset& operator=(const PagedDataset&) = delete;
  ~PagedDataset() { budget_.used -= (pages_.size() + queued_.size()) * page_bytes(); }

  const Node& node() const { return dataset_.node(); }

  /// Makes the dataset grow to at least `rows` at the next write.
  void expect(std::uint64_t rows) { rows_ = std::max(rows_, rows); }

  /// Sets one or more whole rows. If an `owner` keeps them valid, whole chunks are compressed from where
  /// they lie, and it is held until that is done.
  void put(std::uint64_t first_row, Bytes rows, const std::shared_ptr<const void>& owner = {});

  template <class T>
  void put_value(std::uint64_t row, T value) {
    put(row, bytes_of(std::span<const T>(&value, 1)));
  }

  /// Writes all buffered rows to HDF5. It does not flush the file.
  void write_out();

  /// A compressed chunk that is written again moves, and SWMR never uses its former room. This counts that
  /// room.
  std::uint64_t dead_bytes() const { return dead_bytes_; }

 private:
  struct RowRange {
    std::size_t begin, end;  ///< Rows within a page.
  };
  struct Page {
    std::unique_ptr<std::uint8_t[]> bytes;
    std::vector<RowRange> ranges;  ///< The rows that are set, in the order given.
    std::size_t rows_put = 0;
  };
  struct QueuedChunk {
    std::uint64_t chunk;
    std::future<std::vector<std::uint8_t>> compressed;
  };
  using Pages = std::map<std::uint64_t, Page>;

  std::size_t page_bytes() const { return chunk_rows_ * row_bytes_; }
  void put_in_page(std::uint64_t chunk, RowRange range, Bytes rows);
  void write_page(Pages::iterator page);
  void write_whole(std::uint64_t chunk, const std::uint8_t* bytes, std::shared_ptr<const void> owner);
  void queue(std::uint64_t chunk, Bytes bytes, std::shared_ptr<const void> owner);
  void write_range(std::uint64_t chunk, RowRange range, const std::uint8_t* page);
  void write_oldest();
  void write_queued();
  void fill_gap(Page& page, RowRange range) const;

  std::vector<std::uint8_t> fill_value_;  ///< The bytes of one element.
  std::size_t row_bytes_, chunk_rows_;
  GrowingDataset dataset_;
  PageBudget& budget_;
  Pages pages_;
  bool compressed_;
  std::deque<QueuedChunk> queued_;  ///< Each counts as a page in the budget.
  std::uint64_t rows_ = 0, dead_bytes_ = 0;
  UnwrittenChunks unwritten_;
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

  std::uint64_t dead_bytes() const {
    std::uint64_t bytes = 0;
    for (const PagedDataset& dataset : datasets_) bytes += dataset.dead_bytes();
    return bytes;
  }

 private:
  PageBudget& budget_;
  std::deque<PagedDataset> datasets_;
  std::uint64_t rows_ = 0;
};

}  // namespace scatterd
