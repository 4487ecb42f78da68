#include "daemon/base/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace scatterd {

Hash& Hash::add(Bytes bytes) {
  value_ = XXH3_64bits_withSeed(bytes.data(), bytes.size(), value_);
  return *this;
}

std::string Hash::hex() const {
  return fmt::format("{:016x}", value_);
}

}  // namespace scatterd
