#pragma once

#include <functional>

#include "daemon/results/product.hpp"

namespace scatterd {

/// Makes products of the done frames of one series.
class Stage {
 public:
  using Emit = std::function<void(Product)>;

  virtual ~Stage() = default;
  virtual void add(const Delivery& delivery) = 0;
  virtual void tick() {}
  virtual void finish(const SeriesEnd& end) = 0;
};

}  // namespace scatterd
