#pragma once

#include <string_view>

namespace scatterd {

/// Parses a finite number, ignoring blanks around it. Throws InputError, with `what` as the value's name.
double number_in(std::string_view text, std::string_view what);

}  // namespace scatterd
