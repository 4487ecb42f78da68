#include "daemon/formats/hdf5/paged_dataset.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "daemon/base/numbers.hpp"
#include "daemon/base/parallel.hpp"
#include "daemon/formats/hdf5/deflate.hpp"
#include "daemon/formats/hdf5/write_behind.hpp"

namespace scatterd {
namespace {

/// Large enough that HDF5's cost for each chunk is small beside the copy; small enough for a short series.
constexpr std::size_t chunk_bytes = std::size_t{128} << 10;
/// A compressed chunk shrinks to less than that, and a reader's default cache still holds several.
constexpr std::size_t compressed_chunk_bytes = std::size_t{256} << 10;
/// This much may be on its way through the compressors for each dataset, however small the budget.
constexpr std::size_t least_queued_bytes = 2 * mebibyte;
/// This many compress events about as fast as one thread can write them.
constexpr std::size_t most_compressors = 20;
constexpr std::string_view writing = "write rows";

std::vector<hsize_t> with_rows(hsize_t rows, std::vector<hsize_t> row_shape) {
  row_shape.insert(row_shape.begin(), rows);
  return row_shape;
}

Node make_growing(const Node& group, const std::string& name, hid_t type,
                  const std::vector<hsize_t>& row_shape, std::size_t chunk_rows, hid_t creation) {
  constexpr std::string_view doing = "set a dataset's shape";
  const int rank = static_cast<int>(row_shape.size() + 1);
  h5::check(H5Pset_chunk(creation, rank, with_rows(chunk_rows, row_shape).data()), doing);
  const h5::Handle space(
      H5Screate_simple(rank, with_rows(0, row_shape).data(), with_rows(H5S_UNLIMITED, row_shape).data()),
      doing);
  return group.dataset(name, type, space, creation);
}

template <class T>
std::vector<std::uint8_t> bytes_of_nan() {
  const T value = std::numeric_limits<T>::quiet_NaN();
  const Bytes bytes = bytes_of(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

std::vector<std::uint8_t> fill_value_of(hid_t type) {
  const std::size_t size = H5Tget_size(type);
  if (H5Tget_class(type) != H5T_FLOAT) return std::vector<std::uint8_t>(size);
  return size == sizeof(float) ? bytes_of_nan<float>() : bytes_of_nan<double>();
}

std::size_t chunk_rows_for(const DatasetFormat& format, std::size_t row_bytes) {
  const std::size_t fitting = (format.compressed ? compressed_chunk_bytes : chunk_bytes) / row_bytes;
  return std::max<std::size_t>(1, std::min(fitting, format.most_chunk_rows));
}

template <class T>
bool is_ready(const std::future<T>& future) {
  return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

h5::Handle creation_for(const DatasetFormat& format, const std::vector<std::uint8_t>& value) {
  constexpr std::string_view doing = "set a fill value";
  h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), doing);
  h5::check(H5Pset_fill_value(creation, format.type, value.data()), doing);
  if (format.compressed) declare_deflate(creation);
  return creation;
}

}  // namespace

GrowingDataset::GrowingDataset(const Node& group, const std::string& name, hid_t type,
                               const std::vector<hsize_t>& row_shape, std::size_t chunk_rows, hid_t creation)
    : shape_(with_rows(0, row_shape)),
      node_(make_growing(group, name, type, row_shape, chunk_rows, creation)) {}

void GrowingDataset::grow_to(std::uint64_t rows) {
  if (rows <= shape_[0]) return;
  shape_[0] = rows;
  h5::check(H5Dset_extent(node_.id(), shape_.data()), "extend a dataset");
}

void GrowingDataset::write_chunk(std::uint64_t first_row, Bytes chunk,
                                 std::shared_ptr<const void> owner) const {
  const std::array<hsize_t, H5S_MAX_RANK> offset{first_row};
  h5::write_chunk(node_.id(), offset.data(), chunk, std::move(owner));
}

void GrowingDataset::write_rows(std::uint64_t first_row, std::uint64_t count, const void* data) const {
  std::vector<hsize_t> block = shape_;
  block[0] = count;
  const h5::Handle target = rows_of(shape_, first_row, count);
  const h5::Handle type(H5Dget_type(node_.id()), writing);
  h5::check(H5Dwrite(node_.id(), type, space_of(block), target, H5P_DEFAULT, data), writing);
}

// A quarter of the cores is left to the threads that feed the compressors, and to those that write.
PageBudget::PageBudget(std::size_t bytes)
    : limit(bytes), compressors(std::min(usable_cores() - usable_cores() / 4, most_compressors)) {}

PagedDataset::PagedDataset(const Node& group, const std::string& name, const DatasetFormat& format,
                           PageBudget& budget)
    : fill_value_(fill_value_of(format.type)),
      row_bytes_(std::reduce(format.row_shape.begin(), format.row_shape.end(), hsize_t{fill_value_.size()},
                             std::multiplies())),
      chunk_rows_(chunk_rows_for(format, row_bytes_)),
      dataset_(group, name, format.type, format.row_shape, chunk_rows_, creation_for(format, fill_value_)),
      budget_(budget),
      compressed_(format.compressed) {}

void PagedDataset::put(std::uint64_t first_row, Bytes rows, const std::shared_ptr<const void>& owner) {
  const std::uint64_t end = first_row + rows.size() / row_bytes_;
  expect(end);
  for (std::uint64_t row = first_row; row < end;) {
    const std::uint64_t chunk = row / chunk_rows_;
    const std::size_t begin = row % chunk_rows_;
    const std::size_t count = std::min<std::uint64_t>(chunk_rows_ - begin, end - row);
    const Bytes part = rows.subspan((row - first_row) * row_bytes_, count * row_bytes_);
    if (count == chunk_rows_ && !pages_.contains(chunk)) {
      write_whole(chunk, part.data(), owner);
    } else {
      put_in_page(chunk, {begin, begin + count}, part);
    }
    row += count;
  }
  while (!queued_.empty() && is_ready(queued_.front().compressed)) write_oldest();
}

void PagedDataset::put_in_page(std::uint64_t chunk, RowRange range, Bytes rows) {
  auto found = pages_.find(chunk);
  if (found == pages_.end()) {
    if (budget_.used + page_bytes() > budget_.limit && !pages_.empty()) write_page(pages_.begin());
    found = pages_.try_emplace(chunk).first;
    budget_.used += page_bytes();
    found->second.bytes = std::make_unique_for_overwrite<std::uint8_t[]>(page_bytes());
  }
  Page& page = found->second;
  std::memcpy(&page.bytes[range.begin * row_bytes_], rows.data(), rows.size());
  if (!page.ranges.empty() && page.ranges.back().end == range.begin) {
    page.ranges.back().end = range.end;
  } else {
    page.ranges.push_back(range);
  }
  page.rows_put += range.end - range.begin;
  if (page.rows_put >= chunk_rows_) write_page(found);
}

void PagedDataset::write_page(Pages::iterator found) {
  const std::uint64_t chunk = found->first;
  Page page = std::move(found->second);
  pages_.erase(found);
  budget_.used -= page_bytes();

  std::ranges::sort(page.ranges, {}, &RowRange::begin);
  std::vector<RowRange> joined;
  for (const RowRange& range : page.ranges) {
    if (joined.empty() || range.begin > joined.back().end) joined.push_back(range);
    joined.back().end = std::max(joined.back().end, range.end);
  }
  if (!unwritten_.contains(chunk)) {  // the file may hold the other rows
    for (const RowRange& range : joined) write_range(chunk, range, page.bytes.get());
    return;
  }
  std::size_t gap = 0;
  for (const RowRange& range : joined) fill_gap(page, {std::exchange(gap, range.end), range.begin});
  fill_gap(page, {gap, chunk_rows_});
  const std::shared_ptr<std::uint8_t[]> bytes = std::move(page.bytes);
  write_whole(chunk, bytes.get(), bytes);
}

void PagedDataset::write_whole(std::uint64_t chunk, const std::uint8_t* bytes,
                               std::shared_ptr<const void> owner) {
  // HDF5 1.10 relocates an unfiltered chunk when it is written directly a second time, which breaks readers
  // that have the file open. So a chunk that may exist is written with H5Dwrite.
  if (!unwritten_.contains(chunk)) return write_range(chunk, {0, chunk_rows_}, bytes);
  unwritten_.erase(chunk);
  if (compressed_) return queue(chunk, {bytes, page_bytes()}, std::move(owner));
  dataset_.grow_to(rows_);
  dataset_.write_chunk(chunk * chunk_rows_, {bytes, page_bytes()}, std::move(owner));
}

void PagedDataset::queue(std::uint64_t chunk, Bytes bytes, std::shared_ptr<const void> owner) {
  if (!owner) {
    const auto copy = std::make_shared<const std::vector<std::uint8_t>>(bytes.begin(), bytes.end());
    bytes = *copy;
    owner = copy;
  }
  // Half of the budget is left for pages.
  while (budget_.used + page_bytes() > budget_.limit / 2 &&
         queued_.size() * page_bytes() >= least_queued_bytes)
    write_oldest();
  auto compress = [bytes, width = fill_value_.size(), owner = std::move(owner)]() mutable {
    const std::shared_ptr<const void> released_on_return = std::move(owner);
    return deflated(bytes, width);
  };
  queued_.push_back({chunk, budget_.compressors.start(std::move(compress))});
  budget_.used += page_bytes();
}

/// Waits until the oldest queued chunk is compressed, and writes it.
void PagedDataset::write_oldest() {
  QueuedChunk oldest = std::move(queued_.front());
  queued_.pop_front();
  budget_.used -= page_bytes();
  dataset_.grow_to(rows_);
  const auto bytes = std::make_shared<const std::vector<std::uint8_t>>(oldest.compressed.get());
  dataset_.write_chunk(oldest.chunk * chunk_rows_, *bytes, bytes);
}

void PagedDataset::write_queued() {
  dataset_.grow_to(rows_);
  while (!queued_.empty()) write_oldest();
}

void PagedDataset::write_range(std::uint64_t chunk, RowRange range, const std::uint8_t* page) {
  write_queued();
  const std::array<hsize_t, H5S_MAX_RANK> corner{chunk * chunk_rows_};
  if (hsize_t stored = 0; compressed_ && H5Dget_chunk_storage_size(node().id(), corner.data(), &stored) >= 0)
    dead_bytes_ += stored;
  dataset_.write_rows(chunk * chunk_rows_ + range.begin, range.end - range.begin,
                      page + range.begin * row_bytes_);
}

void PagedDataset::fill_gap(Page& page, RowRange range) const {
  if (range.begin == range.end) return;
  std::uint8_t* first = &page.bytes[range.begin * row_bytes_];
  const std::size_t size = (range.end - range.begin) * row_bytes_;
  std::ranges::copy(fill_value_, first);
  for (std::size_t done = fill_value_.size(); done < size; done *= 2) {
    std::memcpy(first + done, first, std::min(done, size - done));
  }
}

void PagedDataset::write_out() {
  while (!pages_.empty()) write_page(pages_.begin());
  write_queued();
}

}  // namespace scatterd
