// The forms in which the page gets its data. They are only for the page, which comes with the daemon, so they
// may change.
#pragma once

#include "daemon/outputs/live/thumbnail.hpp"
#include "daemon/service/http/route.hpp"
#include "proto/json.hpp"

namespace scatterd {

Reply json_reply(const Json& json);

/// Sends numbers with a description: the description's length as uint32, the description as JSON, padded with
/// blanks so that the numbers are aligned, and the numbers as float64 or, to halve a picture, as float32.
Reply numbers_reply(Json description, std::span<const double> numbers, bool is_picture);

/// Adds the thumbnail's place in its `frame` to the description.
Reply thumbnail_reply(Json description, const Thumbnail& thumbnail, Shape frame);

/// Gives a whole number of the query. Throws a Reply unless it is from `least` to `most`.
std::uint64_t whole_parameter(const Request& request, const std::string& name, std::uint64_t if_absent,
                              std::uint64_t least = 0, std::uint64_t most = std::uint64_t{1} << 31);

/// Reads `top`, `bottom`, `left` and `right` in the frame's pixels, and the screen's `height` and `width`.
Viewport viewport_of(const Request& request);

}  // namespace scatterd
