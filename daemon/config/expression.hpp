// Users' elementwise expressions, in numpy's notation; docs/operations.md has the language.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Whether `name` is a word that an expression does not use for something else.
bool is_free_name(std::string_view name);

/// OpenCL C statements that replace `x` by the expression's value, for kernels/operations/expression.cl. No
/// character of `text` gets into them. Images are numbered in the order of `operands`. Throws InputError,
/// starting with the line and column of the mistake.
std::string translate_expression(std::string_view text, const std::vector<OperandConfig>& operands);

}  // namespace scatterd
