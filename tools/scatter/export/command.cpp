#include <fmt/core.h>

#include "daemon/base/interrupt.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/device_argument.hpp"
#include "tools/scatter/export/cbf.hpp"
#include "tools/scatter/export/columns.hpp"
#include "tools/scatter/export/curves.hpp"
#include "tools/scatter/export/events.hpp"
#include "tools/scatter/sending.hpp"

namespace scatterd {
namespace {

struct ExportArguments {
  std::vector<std::string> files;
  FileSeriesOptions reading;
  std::string cbf, dynamix, dense;
  std::uint64_t memory_mb = LimitsConfig().memory_mb;
  DeviceArgument device;
  CurveExport curves;
  ColumnExport columns;
  TextExportOptions text;
};

int export_events(const ExportArguments& given) {
  if (given.files.size() != 1 || !given.cbf.empty())
    throw InputError("--dynamix and --dense take one result file, and no --cbf");
  const StoredEvents stored(given.files[0]);
  catch_interrupts();
  if (!given.dynamix.empty())
    export_pixel_lists(stored, given.dynamix, given.device.config(), given.memory_mb);
  if (!given.dense.empty()) export_dense(stored, given.dense);
  const std::uint64_t absent = std::ranges::count(stored.present(), 0);
  fmt::print("exported {} frames{}\n", stored.frames(),
             absent == 0 ? "" : fmt::format("; {} have no events, as `present` shows", absent));
  return 0;
}

bool wants_curves(const ExportArguments& given) {
  return !given.curves.xye.empty() || !given.curves.dat.empty() || !given.curves.csv.empty();
}

int export_text(const ExportArguments& given) {
  if (given.files.size() != 1 || !given.cbf.empty() || !given.dynamix.empty() || !given.dense.empty())
    throw InputError(
        "--columns, --xye, --dat and --csv take one result file, and no --cbf, --dynamix or --dense");
  if (given.text.every == 0) throw InputError("--every must be 1 or more");
  const bool as_columns = !given.columns.folder.empty();
  if (as_columns && (wants_curves(given) || given.curves.average || !given.curves.integration.empty()))
    throw InputError(
        "--columns takes no --xye, --dat, --csv, --average or --integration; choose with --group");
  fmt::print("{}\n", as_columns ? export_columns(given.files[0], given.columns, given.text)
                                : export_curves(given.files[0], given.curves, given.text));
  return 0;
}

int run(const ExportArguments& given) {
  if (!given.columns.groups.empty() && given.columns.folder.empty())
    throw InputError("--group needs --columns");
  if (!given.curves.unit.empty() && !wants_curves(given))
    throw InputError("--unit needs --xye, --dat or --csv");
  if (wants_curves(given) || !given.columns.folder.empty()) return export_text(given);
  if (!given.dynamix.empty() || !given.dense.empty()) return export_events(given);
  if (given.cbf.empty()) throw InputError("give --xye, --dat, --csv, --columns, --cbf, --dynamix or --dense");
  const FileSeries files(given.files, given.reading);
  Progress progress("wrote", files.size());
  catch_interrupts();
  export_cbf(files, given.cbf, files.start_message(given.text.name).series, given.device.config(), progress);
  fmt::print("{}\n", progress.summary());
  if (interrupted()) throw std::runtime_error("interrupted");
  if (const std::string missing = progress.missing_rows(files.length()); !missing.empty())
    fmt::print("missing frames: {}\n", missing);
  if (progress.corrupt() > 0)
    throw std::runtime_error(fmt::format("{} of the frames could not be exported", progress.corrupt()));
  return 0;
}

Command make() {
  const auto given = std::make_shared<ExportArguments>();
  std::vector<Argument> arguments = reading_arguments(given->files, given->reading, true);
  arguments.insert(
      arguments.end(),
      {{"--xye", &given->curves.xye, "Write a result file's curves into this folder, as three bare columns"},
       {"--dat", &given->curves.dat, "The same, under a header"},
       {"--csv", &given->curves.csv, "The same as CSV, with a table of the frames' states and values"},
       {"--integration", &given->curves.integration, "The curve's name, if the file has several"},
       {"--unit", &given->curves.unit, "Convert the curves' axis to this unit, such as 2th_deg"},
       {"--columns", &given->columns.folder,
        "Write a CSV file for each of a result file's column groups into this folder"},
       {"--group", &given->columns.groups, "A group for --columns; may be repeated (default: all)"},
       {"--first", &given->text.first, "The first frame of the curves or columns"},
       {"--last", &given->text.last, "The first frame not to take"},
       {"--every", &given->text.every, "Take every so many frames"},
       {"--average", &given->curves.average, "Write one curve, pooled from those frames"},
       {"--cbf", &given->cbf, "Write a CBF file for each frame into this folder"},
       {"--dynamix", &given->dynamix, "Write a result file's events pixel by pixel, into this new file"},
       {"--dense", &given->dense, "Rebuild the frames from a result file's events, into this new file"},
       {"--memory-mb", &given->memory_mb, "The budget for --dynamix, in MiB"},
       {"--series", &given->text.name, "What the names start with (default: the files' name)"},
       given->device.argument()});
  return {arguments, [given] { return run(*given); }};
}

const Subcommand registered("export",
                            "Convert results to text, frames to CBF files, or events to other layouts", make);

}  // namespace
}  // namespace scatterd
