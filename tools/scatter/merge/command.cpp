#include "tools/scatter/merge/merge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tools/scatter/command.hpp"
#include "tools/scatter/files/names.hpp"

namespace scatterd {
namespace {

struct MergeArguments {
  std::vector<std::string> parts;
  std::string output;
  MergeOptions options;
};

Command make() {
  const auto given = std::make_shared<MergeArguments>();
  return {{{"FILE", &given->parts, "The parts or shards of one series, or with --stack the lines of a scan",
            true},
           {"--output", &given->output, "The new HDF5 file to write", true},
           {"--stack", &given->options.stack,
            "Give each file a line of its own, in the order of their names (9 before 10)"},
           {"--latest", &given->options.latest,
            "With --stack: of the files of one series' name, take only the last to start"},
           {"--mixed", &given->options.mixed, "Allow different settings, geometries or corrections"}},
          [given] {
            if (given->options.stack) std::ranges::sort(given->parts, naturally_before);
            fmt::print("{}\n", merge_parts(given->parts, given->output, given->options));
            return 0;
          }};
}

const Subcommand registered("merge",
                            "Join the parts or shards of a series, or the lines of a scan, into one file",
                            make);

}  // namespace
}  // namespace scatterd
