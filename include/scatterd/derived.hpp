#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "published.hpp"
#include "sink.hpp"

namespace scatterd {

/// A result that is made of many frames, or not for every frame: an average, an image, g2.
struct DerivedResult {
  struct Array {
    PublishedArray form;
    Bytes bytes;
  };

  std::optional<Topic> topic;  ///< If it is published.
  std::string integration, unit;
  std::vector<std::uint64_t> ids;

  std::string
      group;  ///< If it is written: in /entry. An array goes to the dataset made for its name, if any,
  std::uint64_t row = 0;  ///< from this row on.

  /// Of the series and of one of its done frames, since a product may reach a sink before any of them.
  std::shared_ptr<const ReductionInfo> description;
  std::shared_ptr<const Frame> example;

  std::vector<Array> arrays;
  std::vector<std::shared_ptr<const void>> memory;

  /// Without a `shape` it is a list.
  template <class T>
  void add(std::string name, std::vector<T> values, std::vector<std::uint64_t> shape = {}) {
    if (shape.empty()) shape = {values.size()};
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    const std::string dtype = (std::is_integral_v<T> ? "uint" : "float") + std::to_string(8 * sizeof(T));
    arrays.push_back({{std::move(name), dtype, std::move(shape)}, bytes_of(std::span(*kept))});
    memory.push_back(kept);
  }
};

}  // namespace scatterd
