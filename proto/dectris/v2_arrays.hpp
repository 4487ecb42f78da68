// The images of Stream V2: arrays of RFC 8746, whose bytes may be under DECTRIS's compression tag.
#pragma once

#include "proto/dectris/cbor.hpp"
#include "proto/dectris/detector.hpp"

namespace scatterd {

/// The image's data stays where it is in the message. Both throw InputError.
EncodedImage read_array(const CborItem& item);
void write_array(CborWriter& writer, const EncodedImage& image);

}  // namespace scatterd
