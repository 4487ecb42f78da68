#include "daemon/formats/hdf5/filters.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "daemon/formats/stored.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd::h5in {
namespace {

/// The places of bitshuffle's parameters, and its number for LZ4.
constexpr std::size_t element_size_at = 2;
constexpr std::size_t codec_at = 4;
constexpr unsigned lz4_codec = 2;

struct Filter {
  H5Z_filter_t id = H5Z_FILTER_NONE;
  std::array<unsigned, 8> values{};
  std::array<char, 48> name{};

  std::optional<Encoding> encoding() const {
    if (id == lz4_filter) return Encoding::lz4;
    if (id == bitshuffle_filter && values[codec_at] == lz4_codec) return Encoding::bslz4;
    return std::nullopt;
  }
};

std::vector<Filter> filters_of(hid_t creation) {
  std::vector<Filter> filters(h5::check(H5Pget_nfilters(creation), "read a dataset's filters"));
  for (unsigned index = 0; Filter & filter : filters) {
    std::size_t count = filter.values.size();
    filter.id = h5::check(H5Pget_filter2(creation, index++, nullptr, &count, filter.values.data(),
                                         filter.name.size() - 1, filter.name.data(), nullptr),
                          "read a dataset's filters");
  }
  return filters;
}

std::vector<std::uint8_t> transcoded(Encoding encoding, std::size_t element_bytes, bool decode, Bytes chunk) {
  std::uint64_t total = chunk.size();
  if (decode) {
    total = 0;
    for (const std::uint8_t byte : chunk.first(std::min<std::size_t>(8, chunk.size())))
      total = total << 8 | byte;
  }
  const std::optional<Dtype> dtype = dtype_of({.bytes = element_bytes});
  if (!dtype) throw InputError("elements of {} bytes", element_bytes);
  const FrameFormat format{checked_shape(1, total / element_bytes), *dtype, encoding};
  return decode ? decode_frame(format, chunk) : encode_frame(format, chunk);
}

/// HDF5's filter callback: it replaces `*buffer`, and gives 0 for a failure.
template <Encoding encoding>
std::size_t run_filter(unsigned flags, std::size_t count, const unsigned* values, std::size_t size,
                       std::size_t* capacity, void** buffer) {
  constexpr bool shuffled = encoding == Encoding::bslz4;
  if (shuffled && (count <= codec_at || values[codec_at] != lz4_codec)) return 0;
  try {
    const std::vector<std::uint8_t> result =
        transcoded(encoding, shuffled ? values[element_size_at] : 1, (flags & H5Z_FLAG_REVERSE) != 0,
                   {static_cast<const std::uint8_t*>(*buffer), size});
    void* room = H5resize_memory(*buffer, result.size());
    if (room == nullptr) return 0;
    copy_bytes(result, static_cast<std::uint8_t*>(room));
    *buffer = room;
    return *capacity = result.size();
  } catch (const std::exception&) {
    return 0;
  }
}

/// Puts a version and the element size in front of a new dataset's parameters, as bitshuffle's own plugin
/// does, so that writers need not know whose filter they have.
herr_t complete_parameters(hid_t creation, hid_t type, hid_t) {
  std::array<unsigned, 5> values{0, 4, static_cast<unsigned>(H5Tget_size(type))};
  std::size_t given = 2;
  unsigned flags = 0;
  if (H5Pget_filter_by_id2(creation, bitshuffle_filter, &flags, &given, &values[3], 0, nullptr, nullptr) < 0)
    return -1;
  return H5Pmodify_filter(creation, bitshuffle_filter, flags, values.size(), values.data());
}

/// Gives the filters for which HDF5 found no plugin, and now has ours.
std::set<H5Z_filter_t> lend_codecs() {
  std::set<H5Z_filter_t> lent;
  const auto lend = [&](H5Z_filter_t id, const char* name, H5Z_set_local_func_t complete, H5Z_func_t run) {
    if (H5Zfilter_avail(id) > 0) return;
    const H5Z_class2_t description{H5Z_CLASS_T_VERS, id, 1, 1, name, nullptr, complete, run};
    h5::check(H5Zregister(&description), "register a filter");
    lent.insert(id);
  };
  lend(bitshuffle_filter, "bitshuffle", complete_parameters, run_filter<Encoding::bslz4>);
  lend(lz4_filter, "lz4", nullptr, run_filter<Encoding::lz4>);
  return lent;
}

const std::set<H5Z_filter_t>& lent_filters() {
  static const std::set<H5Z_filter_t> lent = lend_codecs();
  return lent;
}

}  // namespace

std::optional<Encoding> encoding_of(hid_t creation) {
  const std::vector<Filter> filters = filters_of(creation);
  if (filters.empty()) return Encoding::raw;
  return filters.size() == 1 ? filters[0].encoding() : std::nullopt;
}

void declare_encoding(hid_t creation, Encoding encoding) {
  if (encoding == Encoding::raw) return;
  const bool shuffled = encoding == Encoding::bslz4;
  lent_filters();
  const std::array<unsigned, 2> block_and_codec{0, lz4_codec};
  h5::check(H5Pset_filter(creation, shuffled ? bitshuffle_filter : lz4_filter, H5Z_FLAG_OPTIONAL,
                          shuffled ? block_and_codec.size() : 0, block_and_codec.data()),
            "set a filter");
}

void provide_filters(hid_t creation, std::size_t element_bytes) {
  const std::set<H5Z_filter_t>& lent = lent_filters();
  for (const Filter& filter : filters_of(creation)) {
    if (!lent.contains(filter.id) && H5Zfilter_avail(filter.id) > 0) continue;
    const bool shuffled = filter.id == bitshuffle_filter;
    if (!filter.encoding() || (shuffled && element_bytes > 4)) {
      throw InputError(
          "its HDF5 filter {} ({}){} needs a plugin; name the plugin's folder in HDF5_PLUGIN_PATH", filter.id,
          quoted_text(filter.name.data()), shuffled ? ", with 64-bit elements or without LZ4," : "");
    }
  }
}

}  // namespace scatterd::h5in
