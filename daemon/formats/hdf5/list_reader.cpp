#include "daemon/formats/hdf5/list_reader.hpp"

#include <algorithm>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/hdf5/chunk_index.hpp"
#include "daemon/formats/hdf5/deflate.hpp"
#include "daemon/formats/hdf5/node.hpp"

namespace scatterd::h5in {
namespace {

constexpr std::string_view reading = "read a list";
constexpr std::size_t kept_chunks = 16;
constexpr hsize_t most_chunk_size = 1 << 18;

}  // namespace

ListReader::ListReader(h5::Handle dataset, hid_t type) : dataset_(std::move(dataset)), type_(type) {
  const Sizes sizes = sizes_of(dataset_);
  if (sizes.size() != 1) throw h5::Error("cannot read a list: it does not have one dimension");
  size_ = sizes[0];
  const h5::Handle creation(H5Dget_create_plist(dataset_), reading), stored(H5Dget_type(dataset_), reading);
  if (!is_deflated(creation) || H5Tequal(stored, type) <= 0 || H5Pget_chunk(creation, 1, &chunk_size_) != 1 ||
      chunk_size_ > most_chunk_size)
    chunk_size_ = 0;
}

void ListReader::read(std::uint64_t first, std::span<std::uint32_t> numbers) const {
  if (chunk_size_ == 0) return read_through_library(first, numbers);
  while (!numbers.empty()) {
    const std::size_t within = first % chunk_size_,
                      count = std::min<std::size_t>(chunk_size_ - within, numbers.size());
    std::copy_n(&chunk_at(first / chunk_size_)->numbers[within], count, numbers.begin());
    first += count;
    numbers = numbers.subspan(count);
  }
}

std::shared_ptr<const ListReader::Chunk> ListReader::chunk_at(std::uint64_t index) const {
  std::unique_lock lock(mutex_);
  auto found = std::ranges::find(chunks_, index, &Chunk::index);
  if (found == chunks_.end()) {
    if (chunks_.size() == kept_chunks) chunks_.erase(chunks_.begin());
    found = chunks_.insert(chunks_.end(), std::make_shared<Chunk>());
    (*found)->index = index;
  }
  const std::shared_ptr<Chunk> chunk = *found;
  lock.unlock();
  const std::lock_guard unpacking(chunk->unpacking);
  if (chunk->numbers.empty()) chunk->numbers = unpack(index);
  return chunk;
}

std::vector<std::uint32_t> ListReader::unpack(std::uint64_t index) const {
  const hsize_t first = index * chunk_size_;
  std::vector<std::uint32_t> numbers(chunk_size_);
  const std::span bytes(reinterpret_cast<std::uint8_t*>(numbers.data()), chunk_size_ * sizeof(std::uint32_t));
  auto held = h5::lock();
  const std::uint64_t size = stored_bytes(dataset_, {first});
  std::vector<std::uint8_t> packed(size <= 2 * bytes.size() ? size : 0);
  unsigned skipped_filters = 0;
  if (!packed.empty())
    h5::check(h5::read_chunk(dataset_, &first, skipped_filters, packed.data(), packed.size()), reading);
  held.unlock();
  if (packed.empty() || skipped_filters != 0) {
    read_through_library(first,
                         std::span(numbers).first(std::min<std::uint64_t>(chunk_size_, size_ - first)));
  } else {
    inflate_chunk(packed, sizeof(std::uint32_t), bytes);
  }
  return numbers;
}

void ListReader::read_through_library(hsize_t first, std::span<std::uint32_t> numbers) const {
  const hsize_t length = numbers.size();
  const auto held = h5::lock();
  const h5::Handle part(H5Dget_space(dataset_), reading);
  h5::check(H5Sselect_hyperslab(part, H5S_SELECT_SET, &first, nullptr, &length, nullptr), reading);
  h5::check(H5Dread(dataset_, type_, space_of({&length, 1}), part, H5P_DEFAULT, numbers.data()), reading);
}

}  // namespace scatterd::h5in
