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

}  // namespace scatterd
