// The two HDF5 filters of DECTRIS detectors. Hold h5::lock() around these.
#pragma once

#include <optional>

#include "daemon/formats/hdf5/handle.hpp"
#include "scatterd/frame.hpp"

namespace scatterd::h5in {

inline constexpr H5Z_filter_t bitshuffle_filter = 32008;
inline constexpr H5Z_filter_t lz4_filter = 32004;

/// How the chunks of a dataset with these creation properties are coded, if it is one of our encodings.
std::optional<Encoding> encoding_of(hid_t creation);

/// The reverse, for a dataset that gets its chunks by direct write: raw, bslz4 or lz4.
void declare_encoding(hid_t creation, Encoding encoding);

/// Makes HDF5 able to read such a dataset, lending it our codecs where it has no plugin of its own. Throws
/// InputError naming a filter that neither has.
void provide_filters(hid_t creation, std::size_t element_bytes);

}  // namespace scatterd::h5in
