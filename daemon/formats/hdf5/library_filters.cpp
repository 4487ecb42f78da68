#include "daemon/formats/hdf5/library_filters.hpp"

#include <blosc.h>
#include <zstd.h>

#include <array>

#include "daemon/formats/bzip2.hpp"
#include "daemon/formats/hdf5/handle.hpp"

namespace scatterd::h5in {
namespace {

/// HDF5 allows no larger chunk.
constexpr std::size_t most_chunk_bytes = 0xFFFFFFFF;
using Chunk = std::vector<std::uint8_t>;

// Each of these gives an empty chunk, or throws, if the data is damaged.

Chunk from_bzip2(Bytes packed) {
  return unpack_bzip2(packed, most_chunk_bytes);
}

Chunk from_blosc(Bytes packed) {
  std::size_t size = 0;
  if (blosc_cbuffer_validate(packed.data(), packed.size(), &size) != 0) return {};
  Chunk chunk(size);
  if (blosc_decompress_ctx(packed.data(), chunk.data(), size, 1) != std::ssize(chunk)) return {};
  return chunk;
}

Chunk from_zstandard(Bytes packed) {
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > most_chunk_bytes) return {};  // The codes of errors are larger too.
  Chunk chunk(size);
  if (ZSTD_decompress(chunk.data(), size, packed.data(), packed.size()) != size) return {};
  return chunk;
}

/// Replaces the chunk in `*buffer` and gives its new size, or 0 for a failure.
template <Chunk (*unpack)(Bytes)>
std::size_t filter(unsigned flags, std::size_t /*count*/, const unsigned* /*values*/, std::size_t size,
                   std::size_t* capacity, void** buffer) {
  try {
    if ((flags & H5Z_FLAG_REVERSE) == 0) return 0;
    const Chunk chunk = unpack({static_cast<const std::uint8_t*>(*buffer), size});
    return replace_chunk(chunk, capacity, buffer);
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace

std::size_t replace_chunk(Bytes chunk, std::size_t* capacity, void** buffer) {
  void* room = chunk.empty() ? nullptr : H5resize_memory(*buffer, chunk.size());
  if (room == nullptr) return 0;
  copy_bytes(chunk, static_cast<std::uint8_t*>(room));
  *buffer = room;
  return *capacity = chunk.size();
}

void register_library_filters() {
  static constexpr std::array<H5Z_class2_t, 3> filters{{
      {H5Z_CLASS_T_VERS, 307, 0, 1, "bzip2", nullptr, nullptr, filter<from_bzip2>},
      {H5Z_CLASS_T_VERS, 32001, 0, 1, "blosc", nullptr, nullptr, filter<from_blosc>},
      {H5Z_CLASS_T_VERS, 32015, 0, 1, "zstd", nullptr, nullptr, filter<from_zstandard>},
  }};
  for (const H5Z_class2_t& one : filters) {
    if (H5Zfilter_avail(one.id) <= 0) h5::check(H5Zregister(&one), "register a filter");
  }
}

}  // namespace scatterd::h5in
