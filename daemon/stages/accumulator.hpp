#pragma once

#include <functional>

#include "scatterd/derived.hpp"

namespace scatterd {

/// Makes products of the done frames of one series.
class Accumulator {
 public:
  using Emit = std::function<void(DerivedResult)>;

  virtual ~Accumulator() = default;
  virtual void add(const SeriesResults& results) = 0;
  virtual void tick() {}
  virtual void finish(const SeriesEnd& end) = 0;
};

}  // namespace scatterd
