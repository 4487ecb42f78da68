#include "daemon/export/merge.hpp"

#include <fmt/core.h>

#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

struct MergeArguments {
  std::vector<std::string> parts;
  std::string output;
};

Command make() {
  const auto given = std::make_shared<MergeArguments>();
  return {{{"FILE", &given->parts, "The parts of one series", true},
           {"--output", &given->output, "The new HDF5 file to write", true}},
          [given] {
            fmt::print("{}\n", merge_parts(given->parts, given->output));
            return 0;
          }};
}

const Subcommand registered("merge", "Join the parts of a series into one file of virtual datasets", make);

}  // namespace
}  // namespace scatterd
