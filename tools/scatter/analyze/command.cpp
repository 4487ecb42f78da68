// scatter analyze: runs the stages that need only curves on result files.
#include <fmt/format.h>

#include <cmath>
#include <iostream>
#include <map>
#include <set>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/stored_axes.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "daemon/stages/background/stored_background.hpp"
#include "daemon/stages/route.hpp"
#include "daemon/stages/scan/scan_grid.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/analyze/analysis_config.hpp"
#include "tools/scatter/analyze/analysis_run.hpp"
#include "tools/scatter/command.hpp"
#include "tools/scatter/files/growing_result.hpp"
#include "tools/scatter/output_name.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

struct Arguments {
  std::vector<std::string> files;
  std::string config, output, values;
  bool by_time = false, follow = false, overwrite = false, strict = false;
};

struct Input {
  fs::path path;
  StoredSeries stored;
  std::uint64_t length;
};

/// Calls `read` with the open file and HDF5's lock, and puts the file's name before its errors.
template <class Read>
auto with_result(const fs::path& path, Read read) {
  const auto lock = h5::lock();
  const h5::Handle file = open_result(path);
  try {
    return read(hid_t{file});
  } catch (const std::runtime_error& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

Input input_at(const fs::path& path) {
  return with_result(path, [&](hid_t file) {
    return Input{path, StoredSeries(file), read_states(file).size()};
  });
}

/// Takes the files whose series are backgrounds out of `inputs`, and makes them those of the config.
void take_backgrounds(Config& config, std::vector<Input>& inputs) {
  std::vector<Input> samples = inputs;
  for (IntegrationConfig& integration : config.integrations) {
    if (!integration.background || integration.background->series.empty()) continue;
    BackgroundConfig& background = *integration.background;
    const auto is_background = [&](const Input& input) {
      return is_background_series(background, input.stored.title);
    };
    if (std::ranges::all_of(inputs, is_background))
      throw InputError("all the files are backgrounds, since their series match {}",
                       quoted_text(background.series));
    for (const Input& input : inputs) {
      if (is_background(input)) background.files.push_back(input.path);
    }
    std::erase_if(samples, is_background);
  }
  if (samples.empty()) throw InputError("all the files are backgrounds");
  inputs = std::move(samples);
}

/// Gives the background that the files have recorded. The output has only one, so they must agree.
std::shared_ptr<const StoredBackground> common_background(const IntegrationConfig& integration,
                                                          const std::vector<Input>& inputs) {
  const auto is_same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  std::shared_ptr<const StoredBackground> common;
  for (const Input& input : inputs) {
    const auto own = with_result(input.path, [&](hid_t file) {
      return recorded_background(file, input.stored.axes(integration.name));
    });
    if (!own)
      throw InputError("no file has a series {} to be the background, and {} has recorded none",
                       quoted_text(integration.background.value().series), input.path.string());
    if (!common) common = own;
    if (!std::ranges::equal(own->intensity, common->intensity, is_same))
      throw InputError(
          "{} and {} have recorded different backgrounds; analyse them apart, or add the files of the "
          "background that both are to have",
          inputs.front().path.string(), input.path.string());
  }
  return common;
}

/// A curve that is divided by its monitor and one that is not are on different scales. The `scale` of a
/// background's `file` may allow for that, so there it only warns.
void check_monitors(const IntegrationConfig& integration, const std::vector<Input>& inputs,
                    bool table_has_monitor) {
  const BackgroundConfig& background = integration.background.value();
  const auto is_divided = [&](const fs::path& path) {
    return with_result(path, [&](hid_t file) {
      return known_number(file, integration.name + "/monitor_applied").value_or(0) != 0;
    });
  };
  std::set<bool> samples;
  for (const Input& input : inputs) samples.insert(table_has_monitor || is_divided(input.path));
  const bool is_recorded = background.files.empty() && !background.series.empty();
  for (const fs::path& path : is_recorded ? std::vector{inputs.front().path} : background.files) {
    const bool divided = is_divided(path);
    if (table_has_monitor && !divided && !background.series.empty())
      throw InputError(
          "--values gives monitors to the samples alone, and the background in {} has none; first analyse "
          "the "
          "background's own file with its table and a config without \"background\", and then add that "
          "output "
          "to the files",
          path.string());
    if (!is_recorded && samples.contains(!divided))
      log_warning(
          "of the background {} and the samples, only one side is divided by monitors, so their scales may "
          "differ",
          path.string());
  }
}

void check_are_alike(const Config& config, const Input& input, const Input& first) {
  for (const IntegrationConfig& integration : config.integrations) {
    const std::string& name = integration.name;
    std::string difference = axes_difference(input.stored.axes(name), first.stored.axes(name));
    if (input.stored.arrays.at(name) != first.stored.arrays.at(name)) difference = "it has other arrays";
    if (!difference.empty())
      throw InputError("{} is not as in {}: {}", quoted_text(name), first.path.string(), difference);
  }
}

Config config_for(const Arguments& given, std::vector<Input>& inputs) {
  const Config wanted = given.config == "-"
                            ? parse_config(std::string(std::istreambuf_iterator(std::cin), {}), ".")
                            : read_config(given.config);
  const auto about = [](const Input& input, auto action) {
    return with_result(input.path, [&](hid_t) { return action(); });
  };
  Config config = about(inputs.front(), [&] { return config_for_stored(wanted, inputs.front().stored); });
  take_backgrounds(config, inputs);
  config = with_files_loaded(std::move(config));
  std::set<std::string> left_out;
  for (const Input& input : inputs) {
    about(input, [&] { check_are_alike(config, input, inputs.front()); });
    for (const std::string& name : keep_stored_values(config, input.stored)) left_out.insert(name);
  }
  for (IntegrationConfig& integration : config.integrations) {
    std::optional<BackgroundConfig>& background = integration.background;
    if (background && !background->series.empty() && background->files.empty())
      background->stored.content = common_background(integration, inputs);
  }
  if (!left_out.empty())
    log_warning(
        "these values of an earlier analysis are left out, since the config does not compute them: {}",
        fmt::join(left_out, ", "));
  return config;
}

/// A line that was done again must come after the former, but a shell orders names by its locale. So the
/// files are put in the order of their starts. If their order is what places the lines, only those of one
/// name are.
void order_lines(const ScanConfig& scan, std::span<Input> inputs) {
  const auto names_its_line = [](const Input& input) {
    return ScanSeries(input.stored.title, std::nullopt, input.stored.meta, false).line.has_value();
  };
  const bool are_placed = !scan.slow.value.empty() || std::ranges::all_of(inputs, names_its_line);
  std::map<std::string, std::vector<Input*>> groups;
  for (Input& input : inputs) groups[are_placed ? "" : input.stored.title].push_back(&input);
  for (const auto& [name, places] : groups) {
    std::vector<Input> files;
    for (Input* place : places) files.push_back(std::move(*place));
    const auto start = [](const Input& input) { return input.stored.start_time; };
    const auto early = std::ranges::is_sorted_until(files, {}, start);
    if (early != files.end())
      log_warning("{} began before {}, so the rows are joined in the order of the files' starts",
                  early->path.string(), std::prev(early)->path.string());
    std::ranges::stable_sort(files, {}, start);
    for (std::size_t i = 0; i < places.size(); ++i) *places[i] = std::move(files[i]);
  }
}

class Job {
 public:
  explicit Job(const Arguments& given) : output_(absolute_output(given.output)) {
    check_is_free(output_, given.overwrite && !given.follow);
    std::vector<std::string> files = given.files;
    if (given.follow) {
      // The growing file can be described once it has a done frame.
      growing_.emplace(files.back());
      if (!(news_ = growing_->next())) throw InputError("interrupted before {} had a frame", files.back());
      files.back() = growing_->path();
    }
    for (const std::string& file : files) {
      inputs_.push_back(input_at(file));
      if (fs::exists(output_) && fs::equivalent(file, output_))
        throw InputError("the output {} is one of the files to analyse", given.output);
    }
    Config config = config_for(given, inputs_);
    if (given.follow && inputs_.back().path != files.back())
      throw InputError("--follow follows the last file, but that is a background");
    if (config.scan)
      order_lines(*config.scan, std::span(inputs_).first(inputs_.size() - (given.follow ? 1 : 0)));
    for (const Input& input : inputs_) expected_ += input.length;
    std::optional<ValueTable> table;
    if (!given.values.empty())
      config.corrections.monitor |=
          table.emplace(given.values, config, expected_, given.by_time).has_monitor();
    for (const IntegrationConfig& integration : config.integrations) {
      if (integration.background) check_monitors(integration, inputs_, table && table->has_monitor());
    }
    // While it follows a file, others may follow its output.
    run_.emplace(std::move(config), inputs_.front().stored,
                 given.follow ? output_ : fs::path(output_.string() + ".partial"), std::move(table),
                 inputs_.size());
  }

  int run(const Arguments& given) {
    for (const Input& input : inputs_) {
      const bool is_last = &input == &inputs_.back();
      if (!interrupted()) is_last&& given.follow ? follow(input) : read(input);
    }
    AnalysisRun& run = run_.value();
    const SeriesEnd end = run.finish(length_, inherited_);
    fs::path path = run.series().file.now().path;
    if (!given.follow) path = give_name(path, output_, given.overwrite && !interrupted());
    const std::string verdict = verdict_of(run.series(), end);
    fmt::print("{}: {} rows, {} done\nverdict: {}\n", path.string(), end.length, end.totals.done, verdict);
    if (interrupted()) throw std::runtime_error("interrupted");
    if (growing_) growing_->check_writer();
    if (given.strict && verdict != whole_verdict)
      throw std::runtime_error("the series is not whole: " + verdict);
    return 0;
  }

 private:
  void add(hid_t file, const Input& input, const std::vector<FrameState>& states,
           std::span<const std::uint64_t> rows, std::uint64_t offset) {
    run_.value().add(file, input.stored, states, rows, offset, [&](std::uint64_t count) {
      taken_ += count;
      if (!growing_) progress_.show_share("analysed", taken_, expected_);
    });
    length_ = offset + states.size();
  }

  /// Adds the rows that have not been done, or all, and notes what is wrong with the series.
  void add_rest(hid_t file, const Input& input, const std::vector<FrameState>& states, bool with_done,
                std::uint64_t offset) {
    std::vector<std::uint64_t> rows;
    for (std::uint64_t row = 0; row < states.size(); ++row) {
      if (with_done || states[row] != FrameState::done) rows.push_back(row);
    }
    add(file, input, states, rows, offset);
    const auto lock = h5::lock();
    inherited_.add(Flaw::early_end, ended_early(file));
    inherited_.add(Flaw::missing_values,
                   Verdict(entry_text(file, "ledger/verdict")).has(Flaw::missing_values));
    if (entry_text(file, "ledger/reason").empty() && !growing_)
      log_warning("{} is still open; --follow waits for its end", input.path.string());
  }

  void read(const Input& input) {
    auto lock = h5::lock();
    h5::Handle file = open_result(input.path);
    const std::vector<FrameState> states = read_states(file);
    lock.unlock();
    add_rest(file, input, states, true, length_);
    lock.lock();
    file = {};
  }

  void follow(const Input& input) {
    GrowingResult& growing = growing_.value();
    for (const std::uint64_t offset = length_; news_; news_ = growing.next()) {
      add(news_->file, input, news_->states, news_->rows, offset);
      if (growing.has_ended()) add_rest(news_->file, input, news_->states, false, offset);
      const auto lock = h5::lock();
      news_.reset();
    }
  }

  fs::path output_;
  std::vector<Input> inputs_;
  std::optional<GrowingResult> growing_;
  std::optional<GrowingResult::News> news_;
  std::optional<AnalysisRun> run_;
  ProgressLine progress_;
  std::uint64_t expected_ = 0, taken_ = 0, length_ = 0;
  Verdict inherited_;
};

Command make() {
  const auto given = std::make_shared<Arguments>();
  return {{{"FILES", &given->files,
            "Result files, whose rows are joined in this order, or for a scan in the order of their starts; "
            "those of background series are subtracted instead",
            true},
           {"--config", &given->config,
            "A config whose integrations have the backgrounds, windows, fits, phases and averages; - reads "
            "it from standard input",
            true},
           {"--output", &given->output, "The HDF5 file to write", true},
           {"--overwrite", &given->overwrite, "Replace the output if it exists"},
           {"--values", &given->values, "A table (CSV) with each frame's monitor and values"},
           {"--by-time", &given->by_time, "Interpolate that table at each frame's time"},
           {"--follow", &given->follow, "Go on as the daemon writes the last file, until its series closes"},
           {"--strict", &given->strict, "Exit with 1 unless the series is whole"}},
          [given] {
            if (given->by_time && given->values.empty()) throw InputError("--by-time needs --values");
            catch_interrupts();
            return Job(*given).run(*given);
          }};
}

const Subcommand registered("analyze", "Apply backgrounds, fits, phases and late monitors to result files",
                            make);

}  // namespace
}  // namespace scatterd
