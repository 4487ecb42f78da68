#include <fmt/core.h>

#include "daemon/export/cbf.hpp"
#include "daemon/sources/interrupt.hpp"
#include "tools/scatter/device_argument.hpp"
#include "tools/scatter/sending.hpp"

namespace scatterd {
namespace {

struct ExportArguments {
  std::vector<std::string> files;
  FileSeriesOptions reading;
  std::string cbf, series;
  DeviceArgument device;
};

int run(const ExportArguments& given) {
  const FileSeries files(given.files, given.reading);
  Tally tally("wrote", files.size());
  catch_interrupts();
  export_cbf(files, given.cbf, files.start_message(given.series).series, given.device.config(), tally);
  fmt::print("{}\n", tally.summary());
  if (interrupted()) throw std::runtime_error("interrupted");
  if (const std::string missing = tally.missing_rows(files.length()); !missing.empty())
    fmt::print("missing frames: {}\n", missing);
  if (tally.corrupt() > 0)
    throw std::runtime_error(fmt::format("{} of the frames could not be exported", tally.corrupt()));
  return 0;
}

Command make() {
  const auto given = std::make_shared<ExportArguments>();
  std::vector<Argument> arguments = reading_arguments(given->files, given->reading, true);
  arguments.insert(arguments.end(),
                   {{"--cbf", &given->cbf, "Write a CBF file for each frame into this folder", true},
                    {"--series", &given->series, "What the names start with (default: the files' name)"},
                    given->device.argument()});
  return {arguments, [given] { return run(*given); }};
}

const Subcommand registered("export", "Convert frames to CBF files, on the device", make);

}  // namespace
}  // namespace scatterd
