// Users' elementwise expressions, in numpy's notation; docs/reference/operations.md has the language.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

/// Whether `name` can name an operand: it is an identifier, and no built-in variable or function has it.
bool is_free_name(std::string_view name);

/// Returns OpenCL C statements that replace `x` by the expression's value, for
/// kernels/operations/expression.cl. None of `text` is copied into them, so it cannot inject code. Images are
/// numbered in the order of `operands`. Throws InputError, starting with the line and column of the mistake.
std::string translate_expression(std::string_view text, const std::vector<OperandConfig>& operands);

}  // namespace scatterd
