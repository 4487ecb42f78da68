#include "daemon/formats/hdf5/filters.hpp"

#include <array>
#include <set>

#include "daemon/formats/hdf5/library_filters.hpp"
#include "daemon/formats/stored.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/codecs/zstd/compression.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd::h5in {
namespace {

constexpr H5Z_filter_t bitshuffle = Hdf5Filter::bitshuffle;

/// Bitshuffle's parameters: major and minor version, element size, block size, compression, and for Zstandard
/// its level.
using BitshuffleParameters = std::vector<unsigned>;
constexpr std::size_t element_size_at = 2, block_size_at = 3, compression_at = 4, level_at = 5;

BitshuffleParameters bitshuffle_parameters(std::size_t element_bytes, unsigned compression) {
  // Each chunk states its block size.
  BitshuffleParameters values{0, 4, static_cast<unsigned>(element_bytes), 0, compression};
  if (compression == codec_of(Encoding::bszstd).hdf5_filter.value().compression) values.push_back(zstd_level);
  return values;
}

std::optional<Encoding> encoding_with(H5Z_filter_t id, std::span<const unsigned> values) {
  const unsigned compression =
      id == bitshuffle && values.size() > compression_at ? values[compression_at] : 0;
  for (std::size_t i = 0; i < codecs().size(); ++i) {
    const std::optional<Hdf5Filter>& filter = codecs()[i].hdf5_filter;
    if (filter && filter->id == id && filter->compression == compression) return static_cast<Encoding>(i);
  }
  return std::nullopt;
}

struct DatasetFilter {
  H5Z_filter_t id = H5Z_FILTER_NONE;
  std::array<unsigned, 8> values{};
  std::array<char, 48> name{};
};

std::vector<DatasetFilter> filters_of(hid_t creation) {
  std::vector<DatasetFilter> filters(h5::check(H5Pget_nfilters(creation), "read a dataset's filters"));
  for (unsigned index = 0; DatasetFilter & filter : filters) {
    std::size_t count = filter.values.size();
    filter.id = h5::check(H5Pget_filter2(creation, index++, nullptr, &count, filter.values.data(),
                                         filter.name.size() - 1, filter.name.data(), nullptr),
                          "read a dataset's filters");
  }
  return filters;
}

/// Replaces the chunk in `*buffer` and gives its new size, or 0 for a failure.
std::size_t run_filter(H5Z_filter_t id, bool decode, std::span<const unsigned> values, Bytes chunk,
                       std::size_t* capacity, void** buffer) {
  const std::optional<Encoding> encoding = encoding_with(id, values);
  if (!encoding) return 0;
  const std::optional<Dtype> dtype = dtype_of({.bytes = id == bitshuffle ? values[element_size_at] : 1});
  if (!dtype) return 0;
  try {
    const std::uint64_t bytes =
        decode ? codec_of(*encoding).hdf5_filter.value().decoded_bytes(chunk) : chunk.size();
    const FrameFormat format{checked_shape(1, bytes / size_of(*dtype)), *dtype, *encoding};
    const std::vector<std::uint8_t> result =
        decode ? decode_frame(format, chunk) : encode_frame(format, chunk);
    return replace_chunk(result, capacity, buffer);
  } catch (const std::exception&) {
    return 0;
  }
}

/// HDF5 does not tell a callback which filter it serves, so each place in the table has a callback of its
/// own.
template <std::size_t... place>
constexpr auto filter_callbacks(std::index_sequence<place...>) {
  return std::array<H5Z_func_t, sizeof...(place)>{[](unsigned flags, std::size_t count,
                                                     const unsigned* values, std::size_t size,
                                                     std::size_t* capacity, void** buffer) {
    return run_filter(codecs()[place].hdf5_filter.value().id, (flags & H5Z_FLAG_REVERSE) != 0,
                      {values, count}, {static_cast<const std::uint8_t*>(*buffer), size}, capacity, buffer);
  }...};
}

/// Puts a version and the element size in front of a new dataset's parameters, as bitshuffle's own plugin
/// does, so that writers need not know whose filter they have.
herr_t complete_parameters(hid_t creation, hid_t type, hid_t) {
  BitshuffleParameters values = bitshuffle_parameters(H5Tget_size(type), 0);
  values.resize(level_at + 1);
  std::size_t given = values.size() - block_size_at;
  unsigned flags = 0;
  if (H5Pget_filter_by_id2(creation, bitshuffle, &flags, &given, &values[block_size_at], 0, nullptr,
                           nullptr) < 0)
    return -1;
  values.resize(std::clamp(block_size_at + given, level_at, level_at + 1));
  return H5Pmodify_filter(creation, bitshuffle, flags, values.size(), values.data());
}

std::set<H5Z_filter_t> registered_codecs;  ///< The filters that a codec serves in place of a plugin.

}  // namespace

std::optional<Encoding> encoding_of(hid_t creation) {
  const std::vector<DatasetFilter> filters = filters_of(creation);
  if (filters.empty()) return Encoding::raw;
  return filters.size() == 1 ? encoding_with(filters[0].id, filters[0].values) : std::nullopt;
}

void declare_encoding(hid_t creation, const FrameFormat& format) {
  const std::optional<Hdf5Filter>& filter = codec_of(format.encoding).hdf5_filter;
  if (!filter) return;
  const BitshuffleParameters all = bitshuffle_parameters(size_of(format.dtype), filter->compression);
  std::span<const unsigned> given;
  // A bitshuffle filter that HDF5 has puts the first three parameters in front by itself.
  if (filter->id == bitshuffle)
    given = std::span(all).subspan(H5Zfilter_avail(bitshuffle) > 0 ? block_size_at : 0);
  // "Optional" lets HDF5 record a filter that it does not have; direct writes never call it.
  h5::check(H5Pset_filter(creation, filter->id, H5Z_FLAG_OPTIONAL, given.size(), given.data()),
            "declare the frames' filter");
}

void register_filters() {
  static constexpr auto callbacks = filter_callbacks(std::make_index_sequence<32>());
  static std::size_t next = 0;  // earlier calls have seen the codecs before this one
  for (; next < codecs().size(); ++next) {
    const std::optional<Hdf5Filter>& filter = codecs()[next].hdf5_filter;
    if (!filter || H5Zfilter_avail(filter->id) > 0) continue;
    const H5Z_class2_t description{H5Z_CLASS_T_VERS,
                                   filter->id,
                                   1,
                                   1,
                                   filter->name,
                                   nullptr,
                                   filter->id == bitshuffle ? complete_parameters : nullptr,
                                   callbacks.at(next)};
    h5::check(H5Zregister(&description), "register a filter");
    registered_codecs.insert(filter->id);
  }
}

void provide_filters(hid_t creation, std::size_t element_bytes) {
  register_filters();
  register_library_filters();
  for (const DatasetFilter& filter : filters_of(creation)) {
    if (!registered_codecs.contains(filter.id) && H5Zfilter_avail(filter.id) > 0) continue;
    const bool shuffled = filter.id == bitshuffle;
    if (!encoding_with(filter.id, filter.values) || (shuffled && element_bytes > 4)) {
      throw InputError(
          "its HDF5 filter {} ({}){} needs a plugin; name the plugin's folder in HDF5_PLUGIN_PATH", filter.id,
          quoted_text(filter.name.data()),
          shuffled ? ", with 64-bit elements or without LZ4 or Zstandard," : "");
    }
  }
}

}  // namespace scatterd::h5in
