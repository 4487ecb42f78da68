#include "tools/scatter/reduce/reduce_files.hpp"

#include <cmath>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/calibration/calibration.hpp"
#include "daemon/config/rules.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "tools/scatter/files/event_stack.hpp"
#include "tools/scatter/output_name.hpp"
#include "tools/scatter/reduce/file_source.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

fs::path shard_of(const fs::path& output, std::uint32_t rank) {
  return shard_path(output, fmt::format("rank{}", rank));
}

fs::path checked_output(const ReduceOptions& options) {
  fs::path output = absolute_output(options.output);
  if (options.rank) output = shard_of(output, options.rank->index);
  check_is_free(output, options.overwrite);
  return output;
}

void adapt_for_files(Config& config, const fs::path& output, std::uint64_t length) {
  config.inputs.clear();
  config.publish.reset();
  config.stats.reset();
  config.shard.clear();
  config.push.reset();
  config.overload = Overload::wait;
  config.corrections.monitor |= config.has_late_monitor();
  config.late_values.reset();
  config.write = WriteConfig{output.parent_path(), config.write && config.write->frames};
  config.limits.id_jump = std::max(config.limits.id_jump, length);
}

/// Adds to the config the values that the files bring.
void take_values(Config& config, const FileValues& values) {
  config.corrections.monitor |= values.has_monitor();
  for (const std::string& name : std::span(values.names()).subspan(config.values.size())) {
    if (const std::string cause = why_no_further_value(config, name); !cause.empty())
      throw InputError("the files' value {} cannot be kept: {}", quoted_text(name), cause);
    config.values.push_back(name);
  }
}

std::string failure_of(const SeriesStatus& series, std::uint64_t wanted_length, bool may_be_empty) {
  if (!series.file.error.empty()) return "writing failed: " + series.file.error;
  if (series.length < wanted_length)
    return fmt::format("interrupted after {} of {} rows", series.length, wanted_length);
  const std::uint64_t failed = series.totals.received - series.totals.done;
  if (failed > 0)
    return fmt::format("{} of the frames could not be reduced; the first: {}", failed, series.first_error);
  return series.totals.done == 0 && !may_be_empty ? "the files hold no frame" : "";
}

}  // namespace

ReduceOutcome reduce_files(Config config, const ReduceOptions& options) {
  const fs::path output = checked_output(options);
  FileSeriesOptions reading = options.reading;
  for (const auto& [role, location] : image_locations(config)) reading.left_out.push_back(file_of(location));
  reading.left_out.emplace_back(options.values);
  for (std::uint32_t other = 0; options.rank && other < options.rank->count; ++other)
    reading.left_out.push_back(shard_of(options.output, other));
  reading.values = config.values;
  const FileSeries files(options.files, reading);
  for (const std::string& file : files.event_files()) {
    for (const std::string& caution : cautions_for_events(file, config))
      log_warning("the events of {}: {}", quoted_text(file), caution);
  }
  if (files.reads(output))
    throw InputError("the output {} is one of the files to reduce", options.output.string());
  StartMessage start = files.start_message(options.series);
  start.file = fs::weakly_canonical(fs::absolute(options.output)).filename().string() + ".partial";
  adapt_for_files(config, output, files.length());
  const Rank rank = options.rank.value_or(Rank());
  if (rank.count > 1) {
    check_can_be_split(config, "ranks");
    config.device.turn = rank.on_node;
    config.shard = fmt::format("rank{}", rank.index);
  }
  const std::optional<FileFrame> usual = files.usual_frame();
  take_values(config, files.values());
  std::optional<ValueTable> values;
  if (!options.values.empty())
    config.corrections.monitor |=
        values.emplace(options.values, config, files.length(), options.by_time).has_monitor();
  if (options.by_time && usual && std::isnan(usual->frame.time))
    throw InputError("--by-time needs the frames' times; say where they are with --value time=SOURCE");

  Engine engine(config);
  const bool is_usual_right =
      usual && engine.shape().value_or(usual->frame.format.shape) == usual->frame.format.shape;
  FileSource source(files, start, std::move(values), rank,
                    is_usual_right ? std::optional(usual->frame.format) : std::nullopt);
  if (usual) engine.expect(start, usual->frame.format, usual->data.size(), files.size() / rank.count);
  Intake intake(engine);
  source.run(intake, interrupt_token());
  engine.finish();

  ReduceOutcome result{engine.series(start.series, 0).value_or(SeriesStatus()), source.progress().summary(),
                       rank.count > 1 ? "" : source.progress().missing_rows(source.length()),
                       engine.failure(), engine.status().profile};
  if (result.failure.empty()) result.failure = failure_of(result.series, files.length(), rank.count > 1);
  FileStatus::State& file = result.series.file;
  if (file.error.empty() && !file.path.empty())
    file.path = give_name(file.path, output, options.overwrite && source.length() == files.length());
  return result;
}

}  // namespace scatterd
