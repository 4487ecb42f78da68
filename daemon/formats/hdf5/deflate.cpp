#include "daemon/formats/hdf5/deflate.hpp"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "daemon/base/bytes.hpp"

namespace scatterd {
namespace {

/// This level serves libdeflate, and zlib when HDF5 itself rewrites a chunk.
constexpr int zlib_level = 1;
/// This is the lowest level of ISA-L that is as good on lists of events as zlib's lowest.
constexpr int isal_level = 2;
/// ISA-L spends about 100 bytes more on a chunk than libdeflate. That counts only for a short chunk that
/// shrinks to almost nothing.
constexpr std::size_t short_chunk_bytes = 65536, almost_nothing = 512;
constexpr std::array<std::uint8_t, 2> zlib_header{0x78, 0x01};

/// The compiler vectorizes this loop, since it knows the width.
template <std::size_t Width>
void shuffle(const std::uint8_t* __restrict items, std::size_t count, std::uint8_t* __restrict planes) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < Width; ++byte) planes[byte * count + i] = items[i * Width + byte];
  }
}

void shuffle(Bytes items, std::size_t width, std::uint8_t* planes) {
  const std::size_t count = items.size() / width;
  if (width == 1) return shuffle<1>(items.data(), count, planes);
  if (width == 2) return shuffle<2>(items.data(), count, planes);
  if (width == 4) return shuffle<4>(items.data(), count, planes);
  for (std::size_t byte = 0; byte < width; ++byte) {
    for (std::size_t i = 0; i < count; ++i) planes[byte * count + i] = items[i * width + byte];
  }
}

/// Makes zlib streams, and keeps its buffers from one to the next. ISA-L is five times as fast as libdeflate,
/// and as good on a full chunk of events. It is worse on long runs of zeros, like the padding of a chunk.
class Compressor {
 public:
  std::vector<std::uint8_t> compress(Bytes chunk, std::size_t width) {
    planes_.resize(chunk.size());
    shuffle(chunk, width, planes_.data());
    const bool padded = is_zero(chunk.last(width));
    if (!padded) pack_with_isal(width);
    if (padded || (chunk.size() <= short_chunk_bytes && size_ < almost_nothing)) pack_with_libdeflate();
    return {packed_.data(), packed_.data() + size_};
  }

 private:
  void pack_with_libdeflate() {
    if (!libdeflate_) libdeflate_.reset(libdeflate_alloc_compressor(zlib_level));
    if (!libdeflate_) throw std::bad_alloc();
    packed_.resize(
        std::max(packed_.size(), libdeflate_zlib_compress_bound(libdeflate_.get(), planes_.size())));
    size_ = libdeflate_zlib_compress(libdeflate_.get(), planes_.data(), planes_.size(), packed_.data(),
                                     packed_.size());
  }

  void pack_with_isal(std::size_t width) {
    // Bytes that do not compress are stored, at a cost of 5 bytes for each 64 KiB.
    packed_.resize(planes_.size() + planes_.size() / 1024 + (width + 1) * ISAL_DEF_MAX_HDR_SIZE);
    std::ranges::copy(zlib_header, packed_.begin());
    size_ = zlib_header.size();
    // The planes differ too much to share a Huffman code, so each has blocks of its own. Small numbers leave
    // their highest planes zero, and those go together.
    std::span<std::uint8_t> rest = planes_;
    do {
      const std::span<std::uint8_t> part = is_zero(rest) ? rest : rest.first(planes_.size() / width);
      rest = rest.subspan(part.size());
      add_blocks(part, rest.empty());
    } while (!rest.empty());
    const std::uint32_t checksum = isal_adler32(1, planes_.data(), planes_.size());
    for (const int shift : {24, 16, 8, 0}) packed_.at(size_++) = static_cast<std::uint8_t>(checksum >> shift);
  }

  /// The blocks end on a whole byte and refer to nothing before them, so they can follow any others.
  void add_blocks(std::span<std::uint8_t> bytes, bool last) {
    isal_deflate_stateless_init(&stream_);
    stream_.level = isal_level;
    stream_.level_buf = workspace_.data();
    stream_.level_buf_size = static_cast<std::uint32_t>(workspace_.size());
    stream_.flush = last ? NO_FLUSH : FULL_FLUSH;
    stream_.end_of_stream = last ? 1 : 0;
    stream_.next_in = bytes.data();
    stream_.avail_in = static_cast<std::uint32_t>(bytes.size());
    stream_.next_out = packed_.data() + size_;
    stream_.avail_out = static_cast<std::uint32_t>(packed_.size() - size_);
    if (isal_deflate_stateless(&stream_) != COMP_OK) throw h5::Error("cannot compress a chunk");
    size_ += stream_.total_out;
  }

  std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> libdeflate_{
      nullptr, libdeflate_free_compressor};
  isal_zstream stream_{};
  std::vector<std::uint8_t> workspace_ = std::vector<std::uint8_t>(ISAL_DEF_LVL2_DEFAULT);
  std::vector<std::uint8_t> planes_, packed_;
  std::size_t size_ = 0;  ///< The bytes of `packed_` that are filled.
};

}  // namespace

void declare_deflate(hid_t creation) {
  h5::check(H5Pset_shuffle(creation), "set a filter");
  h5::check(H5Pset_deflate(creation, zlib_level), "set a filter");
}

bool is_deflated(hid_t creation) {
  const auto filter = [&](unsigned index) {
    return H5Pget_filter2(creation, index, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
  };
  return H5Pget_nfilters(creation) == 2 && filter(0) == H5Z_FILTER_SHUFFLE && filter(1) == H5Z_FILTER_DEFLATE;
}

void inflate_chunk(Bytes packed, std::size_t width, std::span<std::uint8_t> chunk) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  std::vector<std::uint8_t> planes(chunk.size());
  if (libdeflate_zlib_decompress(decompressor.get(), packed.data(), packed.size(), planes.data(),
                                 planes.size(), nullptr) != LIBDEFLATE_SUCCESS)
    throw h5::Error("cannot unpack a chunk: it is damaged");
  const std::size_t count = chunk.size() / width;
  for (std::size_t byte = 0; byte < width; ++byte) {
    for (std::size_t i = 0; i < count; ++i) chunk[i * width + byte] = planes[byte * count + i];
  }
}

std::vector<std::uint8_t> deflated(Bytes chunk, std::size_t width) {
  thread_local const auto compressor = std::make_unique<Compressor>();
  return compressor->compress(chunk, width);
}

}  // namespace scatterd
