#include <fmt/core.h>

#include <algorithm>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/device_argument.hpp"
#include "tools/scatter/export/cbf.hpp"
#include "tools/scatter/export/events.hpp"
#include "tools/scatter/export/g2.hpp"
#include "tools/scatter/export/text_arguments.hpp"
#include "tools/scatter/sending.hpp"

namespace scatterd {
namespace {

struct ExportArguments {
  std::vector<std::string> files;
  FileSeriesOptions reading;
  std::string cbf, dynamix, dense, series;
  std::uint64_t memory_mb = LimitsConfig().memory_mb;
  DeviceArgument device;
  TextArguments text;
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

int export_text(const ExportArguments& given) {
  if (given.files.size() != 1 || !given.cbf.empty() || !given.dynamix.empty() || !given.dense.empty())
    throw InputError(
        "--columns, --xye, --dat and --csv take one result file, and no --cbf, --dynamix or --dense; so do "
        "the "
        "other formats of curves and g2");
  const TextArguments& text = given.text;
  const TextExportOptions common = text.common(given.series);
  const std::string& file = given.files[0];
  if (!text.g2.empty()) {
    fmt::print("{}\n", export_g2(file, text.g2, common));
  } else if (!text.wants_curves()) {
    fmt::print("{}\n", export_columns(file, text.columns, common));
  } else if (text.follow) {
    catch_interrupts();
    follow_curves(file, text.curves(given.memory_mb), common);
  } else {
    fmt::print("{}\n", export_curves(file, text.curves(given.memory_mb), common));
  }
  return 0;
}

/// Scripts may give these options with any format, so they are not refused.
void warn_of_unused(const ExportArguments& given) {
  const TextArguments& text = given.text;
  const auto warn_if = [](bool is_unused, const char* option, const char* formats) {
    if (is_unused) log_warning("{} has no effect here; it is for {}", option, formats);
  };
  if (!text.wants_any()) {
    warn_if(text.first != 0, "--first", "curves and columns");
    warn_if(text.last.has_value(), "--last", "curves and columns");
    warn_if(text.every != 1, "--every", "curves and columns");
    warn_if(text.average, "--average", "curves");
    warn_if(!text.plain.integration.empty(), "--integration", "curves");
    warn_if(!given.series.empty() && given.cbf.empty(), "--series", "the formats that write into a folder");
  }
  warn_if(!given.reading.channel.empty() && given.cbf.empty(), "--channel", "--cbf");
  warn_if(given.reading.consecutive && given.cbf.empty(), "--consecutive", "--cbf");
}

int run(const ExportArguments& given) {
  given.text.check_all_are_used();
  warn_of_unused(given);
  if (given.text.wants_any()) return export_text(given);
  if (!given.dynamix.empty() || !given.dense.empty()) return export_events(given);
  if (given.cbf.empty())
    throw InputError(
        "give --xye, --dat, --csv, --columns, --cbf, --dynamix or --dense, or else --fxye, --atsas, "
        "--nxcansas or --g2");
  const FileSeries files(given.files, given.reading);
  Progress progress("wrote", files.size());
  catch_interrupts();
  export_cbf(files, given.cbf, files.start_message(given.series).series, given.device.config(), progress);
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
  std::ranges::copy(given->text.arguments(), std::back_inserter(arguments));
  arguments.insert(
      arguments.end(),
      {{"--cbf", &given->cbf, "Write a CBF file for each frame into this folder"},
       {"--dynamix", &given->dynamix, "Write a result file's events pixel by pixel, into this new file"},
       {"--dense", &given->dense, "Rebuild the frames from a result file's events, into this new file"},
       {"--memory-mb", &given->memory_mb, "The budget for --dynamix and --one-file, in MiB"},
       {"--series", &given->series, "What the names start with (default: the files' name)"},
       given->device.argument()});
  return {arguments, [given] { return run(*given); }};
}

const Subcommand registered(
    "export", "Convert results for other programs, frames to CBF files, or events to other layouts", make);

}  // namespace
}  // namespace scatterd
