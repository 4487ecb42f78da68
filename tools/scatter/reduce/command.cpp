#include "tools/scatter/reduce/reduce_files.hpp"

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/outputs/verdict.hpp"
#include "daemon/service/profile_table.hpp"
#include "tools/scatter/sending.hpp"

namespace scatterd {
namespace {

struct ReduceArguments {
  std::string config, output, rank;
  ReduceOptions options;
  bool profile = false, split = false, strict = false;
};

void print(const ReduceOutcome& result) {
  const SeriesStatus& series = result.series;
  std::string counts;
  series.totals.each([&](std::string_view name, std::uint64_t count) {
    if (name == "done" || (count > 0 && name != "received")) counts += fmt::format(", {} {}", count, name);
  });
  if (!result.speed.empty()) fmt::print("{}\n", result.speed);
  fmt::print("{}: {} rows{}\n", series.file.path.empty() ? "no file" : series.file.path, series.length,
             counts);
  if (!series.verdict.empty()) fmt::print("verdict: {}\n", series.verdict);
  if (!result.missing_rows.empty()) fmt::print("missing rows: {}\n", result.missing_rows);
}

/// Each of a launcher's tasks may have its own files, so frames are split only with --split or --rank.
std::optional<Rank> rank_of(const ReduceArguments& given) {
  if (!given.rank.empty()) return parse_rank(given.rank);
  if (given.split) return launchers_rank().value_or(Rank());
  if (is_one_of_several_tasks())
    log_info("this task reduces all its frames; --split shares them among the tasks");
  return std::nullopt;
}

int reduce(ReduceArguments& given) {
  if (given.options.by_time && given.options.values.empty()) throw InputError("--by-time needs --values");
  given.options.rank = rank_of(given);
  given.options.output = given.output;
  catch_interrupts();
  const std::vector<ReduceOutcome> results = reduce_files(read_config(given.config), given.options);
  std::string words;
  for (const ReduceOutcome& result : results) {
    if (given.profile) fmt::print("{}\n", profile_table(result.profile));
    print(result);
    words += result.series.verdict + ", ";
  }
  for (const ReduceOutcome& result : results) {
    if (!result.failure.empty()) throw std::runtime_error(result.failure);
  }
  const std::string verdict = Verdict(words).text();
  if (verdict == whole_verdict || verdict == "part") return 0;
  if (given.strict) throw std::runtime_error("the series is not whole: " + verdict);
  log_warning("the exit status is 0 all the same; --strict makes it 1");
  return 0;
}

Command make() {
  const auto given = std::make_shared<ReduceArguments>();
  std::vector<Argument> arguments = reading_arguments(given->options.files, given->options.reading, true);
  arguments.front().help += "; with several detectors, NAME=FILES for each";
  arguments.insert(
      arguments.end(),
      {{"--config", &given->config, "The daemon's config; its sockets are not used", true},
       {"--output", &given->output,
        "The HDF5 file to write; with several detectors, FOLDER/NAME/FILE for each", true},
       {"--overwrite", &given->options.overwrite, "Replace the output if it exists"},
       {"--values", &given->options.values, "A table (CSV) with each frame's monitor and values"},
       {"--by-time", &given->options.by_time, "Interpolate that table at each frame's time"},
       value_argument(given->options.reading),
       {"--strict", &given->strict, "Exit with 1 unless the series is whole"},
       {"--split", &given->split,
        "Under srun or mpirun: reduce this rank's share of the frames, into OUT.rankN.h5"},
       {"--rank", &given->rank, "The same without a launcher, such as 0/4"},
       {"--profile", &given->profile, "Show where the time went"},
       {"--series", &given->options.series, "Name of the series (default: that of the files)"}});
  return {arguments, [given] { return reduce(*given); }};
}

const Subcommand registered("reduce", "Reduce files into one HDF5 file, without a daemon", make);

}  // namespace
}  // namespace scatterd
