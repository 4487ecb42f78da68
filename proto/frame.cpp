#include "scatterd/frame.hpp"

#include <array>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::array<std::string_view, 7> dtype_names{"uint8",  "int8",  "uint16", "int16",
                                                      "uint32", "int32", "float32"};
constexpr std::array<std::string_view, 7> dtype_codes{"u1", "i1", "u2", "i2", "u4", "i4", "f4"};

}  // namespace

std::size_t size_of(Dtype dtype) {
  return with_type(dtype, [](auto zero) { return sizeof zero; });
}

Shape checked_shape(std::uint64_t rows, std::uint64_t columns) {
  if (rows == 0 || columns == 0) throw InputError("the shape {} x {} has no pixels", rows, columns);
  if (rows > max_frame_pixels / columns) {
    throw InputError("the shape {} x {} is past the limit of {} pixels", rows, columns, max_frame_pixels);
  }
  return {static_cast<std::uint32_t>(rows), static_cast<std::uint32_t>(columns)};
}

Dtype dtype_named(std::string_view name) {
  std::string plain = lowercase(trimmed(name));
  if (plain.find_first_of("<|=") == 0) plain.erase(0, 1);
  for (std::size_t i = 0; i < dtype_names.size(); ++i) {
    if (plain == dtype_names[i] || plain == dtype_codes[i]) return static_cast<Dtype>(i);
  }
  throw InputError("the dtype {} is none of uint8, int8, uint16, int16, uint32, int32 and float32",
                   quoted_text(name));
}

std::string_view name_of(Dtype dtype) {
  return dtype_names.at(static_cast<std::size_t>(dtype));
}

std::string to_string(Shape shape) {
  return fmt::format("{} x {}", shape.rows, shape.columns);
}

}  // namespace scatterd
