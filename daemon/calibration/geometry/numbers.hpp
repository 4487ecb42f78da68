#pragma once

#include <string_view>

namespace scatterd {

/// The finite number that `text` holds, blanks aside. Throws InputError that names it as `what`.
double number_in(std::string_view text, std::string_view what);

}  // namespace scatterd
