#include "daemon/formats/hdf5/deflate.hpp"

#include <libdeflate.h>

#include <memory>

namespace scatterd {
namespace {

constexpr int level = 1;

}  // namespace

void declare_deflate(hid_t creation) {
  h5::check(H5Pset_shuffle(creation), "set a filter");
  h5::check(H5Pset_deflate(creation, level), "set a filter");
}

std::vector<std::uint8_t> deflated(Bytes chunk, std::size_t width) {
  thread_local const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  const std::size_t items = chunk.size() / width;
  std::vector<std::uint8_t> planes(chunk.size());
  for (std::size_t byte = 0; byte < width; ++byte) {
    std::uint8_t* plane = &planes[byte * items];
    for (std::size_t i = 0; i < items; ++i) plane[i] = chunk[i * width + byte];
  }
  std::vector<std::uint8_t> packed(libdeflate_zlib_compress_bound(compressor.get(), planes.size()));
  packed.resize(
      libdeflate_zlib_compress(compressor.get(), planes.data(), planes.size(), packed.data(), packed.size()));
  return packed;
}

}  // namespace scatterd
