// What Jungfraujoch, the data backend of PSI's detectors, adds to Stream V2.
#pragma once

#include "proto/dectris/cbor.hpp"
#include "proto/json.hpp"

namespace scatterd {

inline bool is_from_jungfraujoch(const CborItem& message) {
  return message.find("magic_number") != nullptr;
}

/// Jungfraujoch fills a start's user data with settings of its own, and puts the user's appendix under the
/// key "user". This copies the appendix's keys to the top, where a DECTRIS detector has them.
Json with_users_keys(Json user_data);

/// Fills in those of a frame's `values`, one for each of `names`, that are numbers of the image message
/// itself and that its appendix has not given.
void add_image_numbers(const CborItem& image, const std::vector<std::string>& names,
                       std::vector<double>& values);

}  // namespace scatterd
