#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace scatterd {

/// A flag (`--name`), an option (`--name VALUE`) or a positional argument (`NAME`), and where its value
/// goes. The variable's value beforehand is the default.
struct Argument {
  std::string name;
  std::variant<bool*, std::string*, std::uint64_t*, double*, std::vector<std::string>*,
               std::optional<std::uint64_t>*, std::optional<double>*>
      value;
  std::string help;
  bool required = false;
  std::vector<std::string> choices;  ///< For text: the values allowed, in any letter case.
};

/// What a subcommand takes and does. `run` returns the exit status; an exception it throws is printed and
/// gives status 1. It must own the variables that `arguments` point to.
struct Command {
  std::vector<Argument> arguments;
  std::function<int()> run;
};

/// Adds a subcommand to `scatter`. Each has a file of its own, with one constant of this type.
struct Subcommand {
  Subcommand(const char* name, const char* summary, Command (*make)()) noexcept;
};

}  // namespace scatterd
