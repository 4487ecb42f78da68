#pragma once

#include "daemon/outputs/live/array_source.hpp"
#include "daemon/service/http/route.hpp"

namespace scatterd {

/// A way to ask for parts of arrays, which is the same for a result file and for the scan in memory.
struct ArrayReply {
  std::string name;
  Reply (*answer)(const ArraySource& arrays, const Request& request);
};

std::vector<ArrayReply> array_replies();

/// Reads the list that the request's `axis` names. Throws InputError if that is none.
std::vector<double> axis_of(const ArraySource& arrays, const Request& request);

}  // namespace scatterd
