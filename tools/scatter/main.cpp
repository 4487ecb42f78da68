#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/handle.hpp"
#include "scatterd/version.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

struct Registration {
  const char* summary;
  Command (*make)();
};

std::map<std::string, Registration>& subcommands() {
  static std::map<std::string, Registration> all;
  return all;
}

template <class T>
CLI::Option* declare(CLI::App& app, const Argument& argument, T* value) {
  if constexpr (std::is_same_v<T, bool>) {
    return app.add_flag(argument.name, *value, argument.help);
  } else if constexpr (requires { value->has_value(); }) {
    return app.add_option_function<typename T::value_type>(
        argument.name, [value](const typename T::value_type& given) { *value = given; }, argument.help);
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    // A repeated option takes one value each time, so that it does not swallow the positional arguments.
    return app.add_option(argument.name, *value, argument.help)->allow_extra_args(argument.name[0] != '-');
  } else {
    return app.add_option(argument.name, *value, argument.help)->capture_default_str();
  }
}

void declare(CLI::App& app, const Argument& argument) {
  CLI::Option* option =
      std::visit([&](auto* value) { return declare(app, argument, value); }, argument.value);
  option->required(argument.required);
  if (!argument.choices.empty()) option->transform(CLI::IsMember(argument.choices, CLI::ignore_case));
  if (std::holds_alternative<std::uint64_t*>(argument.value) ||
      std::holds_alternative<std::optional<std::uint64_t>*>(argument.value)) {
    option->check(
        [](const std::string& text) { return text.starts_with('-') ? "must not be negative" : ""; });
  }
}

int run(int argc, char** argv) {
  CLI::App app("The command line of scatterd.", "scatter");
  app.set_version_flag("--version", std::string("scatter ") + library_version);
  app.require_subcommand(1);
  std::map<const CLI::App*, Command> commands;
  for (const auto& [name, registration] : subcommands()) {
    CLI::App* sub = app.add_subcommand(name, registration.summary);
    for (const Argument& argument : (commands[sub] = registration.make()).arguments) declare(*sub, argument);
  }
  CLI11_PARSE(app, argc, argv);
  start_logging();
  return commands.at(app.get_subcommands().front()).run();
}

}  // namespace

Subcommand::Subcommand(const char* name, const char* summary, Command (*make)()) noexcept {
  subcommands()[name] = {summary, make};
}

}  // namespace scatterd

int main(int argc, char** argv) {
  try {
    scatterd::h5::keep_own_locking();
    return scatterd::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "scatter: %s\n", error.what());
    return 1;
  }
}
