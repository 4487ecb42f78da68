#include "daemon/outputs/nexus/recover.hpp"

#include <fmt/core.h>

#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

int run(const std::vector<std::string>& files) {
  int status = 0;
  for (const std::string& file : files) {
    try {
      fmt::print("{}\n", recover_file(file));
    } catch (const std::exception& error) {
      fmt::print(stderr, "scatter: {}: {}\n", file, error.what());
      status = 1;
    }
  }
  return status;
}

Command make() {
  const auto files = std::make_shared<std::vector<std::string>>();
  return {{{"FILE", files.get(), "Result files", true}}, [files] { return run(*files); }};
}

const Subcommand registered("recover", "Make the files of a killed daemon open in the plain way", make);

}  // namespace
}  // namespace scatterd
