#include "tools/scatter/reduce/reduce_files.hpp"

#include <cmath>
#include <future>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/calibration/calibration.hpp"
#include "daemon/config/rules.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "daemon/series/beamline.hpp"
#include "daemon/series/joining/pattern_revision.hpp"
#include "tools/scatter/files/event_stack.hpp"
#include "tools/scatter/output_name.hpp"
#include "tools/scatter/reduce/detector_files.hpp"
#include "tools/scatter/reduce/file_source.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

fs::path shard_of(const fs::path& output, std::uint32_t rank) {
  return shard_path(output, fmt::format("rank{}", rank));
}

/// `name` is that of one of several detectors, or of a joined pattern.
fs::path checked_output(const ReduceOptions& options, const std::string& name) {
  fs::path output = absolute_output(options.output);
  if (!name.empty()) output = output.parent_path() / name / output.filename();
  if (options.rank) output = shard_of(output, options.rank->index);
  check_is_free(output, options.overwrite);
  return output;
}

void adapt_for_files(Config& config, const fs::path& output, const Rank& rank) {
  config.inputs.clear();
  config.publish.reset();
  config.stats.reset();
  config.shard.clear();
  config.push.reset();
  config.overload = Overload::wait;
  config.corrections.monitor |= config.has_late_monitor();
  config.late_values.reset();
  config.write = WriteConfig{output.parent_path(), config.write && config.write->frames};
  if (rank.count == 1) return;
  check_can_be_split(config, "ranks");
  config.device.turn = rank.on_node;
  config.shard = fmt::format("rank{}", rank.index);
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

/// A rank whose share is empty has no done frame either, but it has not failed.
bool is_useless(const ReduceOutcome& outcome) {
  return !outcome.series.file.error.empty() || (outcome.series.totals.done == 0 && !outcome.failure.empty());
}

FileSeriesOptions reading_for(const Config& config, const ReduceOptions& options) {
  FileSeriesOptions reading = options.reading;
  for (const auto& [role, location] : image_locations(config)) reading.left_out.push_back(file_of(location));
  reading.left_out.emplace_back(options.values);
  for (std::uint32_t other = 0; options.rank && other < options.rank->count; ++other)
    reading.left_out.push_back(shard_of(options.output, other));
  reading.values = config.values;
  if (reading.channel.empty()) reading.channel = channel_of(config);
  return reading;
}

/// The files of one detector, on their way through its engine.
class DetectorRun {
 public:
  /// Opens the files, and adapts the detector's `config` to them. An empty `series` takes the name from them.
  DetectorRun(Config& config, const std::vector<std::string>& arguments, const ReduceOptions& options,
              const std::string& series)
      : output(checked_output(options, config.detector)),
        files(arguments, reading_for(config, options)),
        rank_(options.rank.value_or(Rank())) {
    for (const std::string& file : files.event_files()) {
      for (const std::string& caution : cautions_for_events(file, config))
        log_warning("the events of {}: {}", quoted_text(file), caution);
    }
    if (files.reads(output))
      throw InputError("the output {} is one of the files to reduce", options.output.string());
    start = files.start_message(series);
    start.file = fs::weakly_canonical(fs::absolute(options.output)).filename().string() + ".partial";
    adapt_for_files(config, output, rank_);
    config.limits.id_jump = std::max(config.limits.id_jump, files.length());
    usual_ = files.usual_frame();
    take_values(config, files.values());
    if (!options.values.empty())
      config.corrections.monitor |=
          values_.emplace(options.values, config, files.length(), options.by_time).has_monitor();
    if (options.by_time && usual_ && std::isnan(usual_->frame.time))
      throw InputError("--by-time needs the frames' times; say where they are with --value time=SOURCE");
  }

  void prepare(Engine& engine) {
    const bool is_usual_right =
        usual_ && engine.shape().value_or(usual_->frame.format.shape) == usual_->frame.format.shape;
    source_.emplace(files, start, std::move(values_), rank_,
                    is_usual_right ? std::optional(usual_->frame.format) : std::nullopt);
    if (usual_) engine.expect(start, usual_->frame.format, usual_->data.size(), files.size() / rank_.count);
  }

  /// The engine finishes even if reading throws, so that no other detector waits for it.
  void run(Engine& engine) {
    const std::shared_ptr<void> finish(nullptr, [&](void*) { engine.finish(); });
    Intake intake(engine);
    source_.value().run(intake, interrupt_token());
  }

  bool has_read_all() const { return source_.value().length() == files.length(); }

  void complete(ReduceOutcome& outcome) const {
    const Progress& progress = source_.value().progress();
    outcome.speed = progress.summary();
    if (rank_.count == 1) outcome.missing_rows = progress.missing_rows(source_.value().length());
    if (outcome.failure.empty())
      outcome.failure = failure_of(outcome.series, files.length(), rank_.count > 1);
  }

  const fs::path output;
  const FileSeries files;
  StartMessage start;

 private:
  Rank rank_;
  std::optional<FileFrame> usual_;
  std::optional<ValueTable> values_;
  std::optional<FileSource> source_;
};

/// A rank takes a share of each detector's files, so these must hold the same ids.
void check_joined_can_be_split(const Config& config, const std::deque<DetectorRun>& runs) {
  for (std::size_t i = 0; i < config.joined.size(); ++i) {
    const JoinedSettings joined = joined_settings(config, i);
    on_behalf_of(joined.config.detector, [&] {
      check_can_be_split(joined.config, "ranks");
      for (const std::size_t detector : joined.detectors) {
        const FileSeries& files = runs[detector].files;
        if (files.size() != files.length() || files.length() != runs[joined.detectors.front()].files.length())
          throw InputError(
              "it can be split among ranks only if its detectors have equally many frames, with no gaps");
      }
    });
  }
}

}  // namespace

std::vector<ReduceOutcome> reduce_files(Config config, const ReduceOptions& options) {
  config = with_joined_ranges(std::move(config));
  const std::vector<std::vector<std::string>> files = files_of_detectors(config, options.files);
  const bool has_several = !config.detectors.empty();
  std::deque<DetectorRun> runs;
  std::vector<fs::path> outputs;
  for (Config& detector : has_several ? std::span(config.detectors) : std::span(&config, 1)) {
    const std::string series = runs.empty() ? options.series : runs.front().start.series;
    on_behalf_of(detector.detector,
                 [&] { runs.emplace_back(detector, files[runs.size()], options, series); });
    outputs.push_back(runs.back().output);
  }
  for (const JoinedConfig& joined : config.joined)
    outputs.push_back(checked_output(options, joined.integration.name));
  const Rank rank = options.rank.value_or(Rank());
  if (has_several) adapt_for_files(config, absolute_output(options.output), rank);
  if (rank.count > 1) check_joined_can_be_split(config, runs);

  Beamline beamline(config, [](const std::string&) { return nullptr; });
  std::deque<Engine>& engines = beamline.engines();
  for (std::size_t i = 0; i < runs.size(); ++i) runs[i].prepare(engines[i]);
  std::vector<std::future<void>> running;
  running.reserve(runs.size());
  for (std::size_t i = 0; i < runs.size(); ++i)
    running.push_back(std::async(std::launch::async, [&, i] { runs[i].run(engines[i]); }));
  for (std::future<void>& run : running) run.get();
  beamline.finish();

  std::vector<ReduceOutcome> outcomes;
  for (const auto& [name, source, is_joined] : beamline.members()) {
    const std::size_t index = outcomes.size();
    ReduceOutcome& outcome = outcomes.emplace_back(
        ReduceOutcome{.series = source->series(runs.front().start.series, 0).value_or(SeriesStatus()),
                      .failure = beamline.failure(),
                      .profile = source->status().profile});
    if (!is_joined) runs[index].complete(outcome);
    if (outcome.failure.empty()) outcome.failure = failure_of(outcome.series, 0, true);
    if (!outcome.failure.empty() && has_several) outcome.failure.insert(0, name + ": ");
  }

  // The files of several detectors belong together, so either all replace the former ones or none does.
  const bool replaces = options.overwrite && beamline.failure().empty() &&
                        std::ranges::all_of(runs, &DetectorRun::has_read_all) &&
                        std::ranges::none_of(outcomes, is_useless);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    FileStatus::State& file = outcomes[i].series.file;
    if (file.error.empty() && !file.path.empty()) file.path = give_name(file.path, outputs[i], replaces);
  }
  return outcomes;
}

}  // namespace scatterd
