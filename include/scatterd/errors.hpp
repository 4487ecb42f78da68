#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace scatterd {

/// Something that a user gave (a message, a file, a config) is wrong; the text names the cause.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The device or its driver failed. OpenCL cannot say whether it will work again, so this is fatal.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace scatterd
