// The HDF5 filters of the codecs. Hold h5::lock() around these functions.
#pragma once

#include <optional>

#include "daemon/formats/hdf5/handle.hpp"
#include "scatterd/frame.hpp"

namespace scatterd::h5in {

/// Gives the encoding of the chunks of a dataset with these creation properties, if a codec has its filter.
std::optional<Encoding> encoding_of(hid_t creation);

/// Records the codec's filter, if it has one, for a new dataset whose chunks are written directly.
void declare_encoding(hid_t creation, const FrameFormat& format);

/// Registers the codecs with HDF5 as the filters for which it finds no plugin.
void register_filters();

/// Makes HDF5 able to read a dataset with these creation properties. Throws InputError, naming the filter, if
/// neither a plugin nor a codec can decode it.
void provide_filters(hid_t creation, std::size_t element_bytes);

}  // namespace scatterd::h5in
