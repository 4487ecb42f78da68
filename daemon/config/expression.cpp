#include "daemon/config/expression.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>
#include <numbers>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr int deepest = 64;

/// Maps each function or operator to OpenCL C, with $0, $1 and $2 for its arguments. Booleans are 1 or 0.
using Table = std::map<std::string_view, std::string_view>;

const Table& functions() {
  static const Table table{{"abs", "fabs($0)"},
                           {"absolute", "fabs($0)"},
                           {"arccos", "acos($0)"},
                           {"arccosh", "acosh($0)"},
                           {"arcsin", "asin($0)"},
                           {"arcsinh", "asinh($0)"},
                           {"arctan", "atan($0)"},
                           {"arctan2", "atan2($0, $1)"},
                           {"arctanh", "atanh($0)"},
                           {"cbrt", "cbrt($0)"},
                           {"ceil", "ceil($0)"},
                           {"clip", "least(greatest($0, $1), $2)"},
                           {"cos", "cos($0)"},
                           {"cosh", "cosh($0)"},
                           {"deg2rad", "radians($0)"},
                           {"exp", "exp($0)"},
                           {"exp2", "exp2($0)"},
                           {"expm1", "expm1($0)"},
                           {"floor", "floor($0)"},
                           {"fmax", "fmax($0, $1)"},
                           {"fmin", "fmin($0, $1)"},
                           {"fmod", "fmod($0, $1)"},
                           {"hypot", "hypot($0, $1)"},
                           {"isfinite", "isfinite($0)"},
                           {"isinf", "isinf($0)"},
                           {"isnan", "isnan($0)"},
                           {"log", "log($0)"},
                           {"log10", "log10($0)"},
                           {"log1p", "log1p($0)"},
                           {"log2", "log2($0)"},
                           {"logical_and", "$0 != 0 && $1 != 0"},
                           {"logical_not", "$0 == 0"},
                           {"logical_or", "$0 != 0 || $1 != 0"},
                           {"maximum", "greatest($0, $1)"},
                           {"minimum", "least($0, $1)"},
                           {"mod", "modulo($0, $1)"},
                           {"nan_to_num", "isnan($0) ? 0 : clamp($0, -FLT_MAX, FLT_MAX)"},
                           {"power", "power($0, $1)"},
                           {"rad2deg", "degrees($0)"},
                           {"rint", "rint($0)"},
                           {"round", "rint($0)"},
                           {"sign", "isnan($0) ? $0 : sign($0)"},
                           {"sin", "sin($0)"},
                           {"sinh", "sinh($0)"},
                           {"sqrt", "sqrt($0)"},
                           {"square", "$0 * $0"},
                           {"tan", "tan($0)"},
                           {"tanh", "tanh($0)"},
                           {"trunc", "trunc($0)"},
                           {"where", "$0 != 0 ? $1 : $2"}};
  return table;
}

const Table& variables() {
  static const Table table{{"x", "x"},     {"row", "ROW"}, {"column", "COLUMN"}, {"pi", "M_PI_F"},
                           {"e", "M_E_F"}, {"nan", "NAN"}, {"inf", "INFINITY"}};
  return table;
}

/// Operators by rising precedence, as in Python. Within a level, `<=` must come before its prefix `<`.
const std::vector<std::vector<Table::value_type>>& binary_operators() {
  static const std::vector<std::vector<Table::value_type>> levels{
      {{"<=", "$0 <= $1"},
       {">=", "$0 >= $1"},
       {"==", "$0 == $1"},
       {"!=", "$0 != $1"},
       {"<", "$0 < $1"},
       {">", "$0 > $1"}},
      {{"|", "$0 != 0 || $1 != 0"}},
      {{"&", "$0 != 0 && $1 != 0"}},
      {{"+", "$0 + $1"}, {"-", "$0 - $1"}},
      {{"*", "$0 * $1"}, {"//", "floor_divide($0, $1)"}, {"/", "$0 / $1"}, {"%", "modulo($0, $1)"}}};
  return levels;
}

bool is_in_word(char letter) {
  return is_digit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

/// A recursive-descent parser. It emits `const float vN = ...` for each value, and each rule returns its N.
class Translator {
 public:
  Translator(std::string_view text, const std::vector<OperandConfig>& operands)
      : text_(text), operands_(operands) {}

  std::string run() && {
    const int result = binary(0);
    if (peek() != '\0' || at_ < text_.size()) {
      fail(at_, peek() == '^' ? "a power is written **" : "an operator or the end is expected");
    }
    return fmt::format("{{\n{}x = v{};\n}}\n", code_, result);
  }

 private:
  [[noreturn]] void fail(std::size_t at, std::string_view why) const {
    const std::string_view before = text_.substr(0, at);
    throw InputError("line {}, column {}: {}, at {}", std::ranges::count(before, '\n') + 1,
                     at - (before.rfind('\n') + 1) + 1, why,
                     at < text_.size() ? quoted_text(text_.substr(at, 20)) : "the end");
  }

  char peek() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool take(std::string_view sign) {
    peek();
    const bool found = text_.substr(at_).starts_with(sign);
    if (found) at_ += sign.size();
    return found;
  }

  int emit(std::string_view pattern, const std::vector<int>& arguments = {}) {
    code_ += fmt::format("const float v{} = ", values_);
    for (std::size_t i = 0; i < pattern.size(); ++i) {
      code_ += pattern[i] == '$' ? fmt::format("v{}", arguments.at(pattern[++i] - '0'))
                                 : std::string(1, pattern[i]);
    }
    code_ += ";\n";
    return values_++;
  }

  int constant(double value) {
    return emit(fmt::format("as_float({:#x}U)", std::bit_cast<std::uint32_t>(static_cast<float>(value))));
  }

  int binary(std::size_t level) {
    if (level == binary_operators().size()) return unary();
    const auto& signs = binary_operators()[level];
    int left = binary(level + 1);
    for (int count = 0;; ++count) {
      peek();
      const std::size_t start = at_;
      const auto found = std::ranges::find_if(signs, [&](const auto& sign) { return take(sign.first); });
      if (found == signs.end()) return left;
      if (level == 0 && count > 0) fail(start, "comparisons cannot be chained; write (a < x) & (x < b)");
      const int right = binary(level + 1);
      left = emit(found->second, {left, right});
    }
  }

  int unary() {
    if (++depth_ > deepest) fail(at_, fmt::format("it is nested deeper than {} levels", deepest));
    int value = 0;
    if (take("-")) {
      value = emit("-$0", {unary()});
    } else if (take("~")) {
      value = emit("$0 == 0", {unary()});
    } else if (take("+")) {
      value = unary();
    } else {
      value = atom();
      if (take("**")) value = emit("power($0, $1)", {value, unary()});
    }
    --depth_;
    return value;
  }

  int atom() {
    if (take("(")) {
      const int value = binary(0);
      if (!take(")")) fail(at_, "a closing bracket is expected");
      return value;
    }
    if (is_digit(peek()) || peek() == '.') return number();
    if (!take("np.")) take("numpy.");
    const std::size_t start = at_;
    while (at_ < text_.size() && is_in_word(text_[at_])) ++at_;
    if (at_ == start) fail(at_, "a number, a name or a bracket is expected");
    const std::string_view name = text_.substr(start, at_ - start);
    return take("(") ? call(name, start) : variable(name, start);
  }

  int number() {
    double value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), value);
    if (error != std::errc()) fail(at_, "the number cannot be read");
    at_ = end - text_.data();
    return constant(value);
  }

  int call(std::string_view name, std::size_t start) {
    const auto found = functions().find(lowercase(name));
    if (found == functions().end()) {
      fail(start, name == "max" || name == "min" ? "write maximum or minimum" : "there is no such function");
    }
    std::vector<int> arguments{binary(0)};
    while (take(",")) arguments.push_back(binary(0));
    if (!take(")")) fail(at_, "a comma or a closing bracket is expected");
    std::size_t wanted = 1;
    while (found->second.find(fmt::format("${}", wanted)) != std::string_view::npos) ++wanted;
    if (arguments.size() != wanted)
      fail(start, fmt::format("{} takes {} arguments, not {}", found->first, wanted, arguments.size()));
    return emit(found->second, arguments);
  }

  int variable(std::string_view name, std::size_t start) {
    int image = 0;
    for (const OperandConfig& operand : operands_) {
      if (operand.name == name)
        return operand.image.empty() ? constant(operand.value) : emit(fmt::format("IMAGE({})", image));
      image += operand.image.empty() ? 0 : 1;
    }
    const auto found = variables().find(lowercase(name));
    if (found == variables().end()) fail(start, "the name is not among the config's operands");
    return emit(found->second);
  }

  std::string_view text_;
  const std::vector<OperandConfig>& operands_;
  std::size_t at_ = 0;
  std::string code_;
  int values_ = 0, depth_ = 0;
};

}  // namespace

bool is_free_name(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_in_word) &&
         !variables().contains(name) && !functions().contains(name);
}

std::string translate_expression(std::string_view text, const std::vector<OperandConfig>& operands) {
  return Translator(text, operands).run();
}

}  // namespace scatterd
