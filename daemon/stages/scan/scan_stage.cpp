// Puts the frames of one series or many on a scan's grid, and gives a map of each value.
#include "daemon/stages/scan/scan_stage.hpp"

#include <algorithm>
#include <deque>

#include "daemon/base/log.hpp"
#include "daemon/stages/route.hpp"
#include "daemon/stages/scan/scan.hpp"
#include "daemon/stages/scan/scan_rules.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr double publish_within_line_s = 0.25;
/// Maps that fit one message are published whole this often, for subscribers that came late.
constexpr double publish_whole_s = 2;
constexpr std::size_t most_message_bytes = 8 * mebibyte;
/// No grid has more lines than this.
constexpr std::size_t most_frameless_series = 65536;

struct Scans {
  std::shared_ptr<Scan> current;
  /// The series that have had no done frame yet, in the order in which they opened.
  std::deque<std::pair<std::weak_ptr<const Series>, ScanSeries>> frameless;
};

/// Gives "time", "monitor", and the names of all other values.
std::vector<std::string> mapped_names(const Series& series) {
  std::vector<std::string> names = series.config->value_names();
  names.insert(names.begin(), {"time", "monitor"});
  names.insert(names.end(), series.further_values.begin(), series.further_values.end());
  return names;
}

/// The share that one series has in a scan.
class ScanPart final : public Accumulator {
 public:
  ScanPart(const AccumulatorInputs& inputs, std::shared_ptr<Scan> scan)
      : series_(*inputs.first.series),
        config_(inputs.config),
        setting_{series_.config, inputs.first.description},
        emit_(inputs.emit),
        names_(mapped_names(series_)),
        scan_(std::move(scan)),
        number_(scan_->add_series(ScanSeries(series_))),
        place_(scan_->open_series.insert(number_)),
        // Files that are reduced or analysed have nobody to watch their scan grow.
        is_watched_(!config_.inputs.empty() || !config_.write || config_.publish || config_.push) {
    if (LiveReconstruction* reconstruction = scan_->reconstruction())
      reconstruction->follow({setting_, emit_});
  }
  ScanPart(const ScanPart&) = delete;
  ScanPart& operator=(const ScanPart&) = delete;

  ~ScanPart() override { scan_->open_series.erase(place_); }

  void add(const SeriesResults& results) override {
    const Scan::Added added = scan_->add(number_, results, names_);
    note_off_grid(added.off_grid);
    for (const std::uint32_t line : added.lines) {
      changed_.insert(line);
      is_written_ |= number_ == 1 && line != first_line_.value_or(line);
      first_line_ = first_line_.value_or(line);
    }
    if (!is_watched_) return;
    if (added.ends_line || seconds_since(published_) >= publish_within_line_s) give_changes();
    LiveReconstruction* reconstruction = scan_->reconstruction();
    if (reconstruction == nullptr) return;
    has_unseen_frames_ = !added.ends_line && (has_unseen_frames_ || !added.lines.empty());
    if (added.ends_line) reconstruction->request();
  }

  void finish(const SeriesEnd& end) override {
    if (off_grid_ > 0)
      log_warning("series {}: {} frames were off the scan's grid, and are in no map",
                  quoted_text(series_.name), off_grid_);
    if (holds_scan(end)) return give_whole_scan();
    if (is_written_) give_counts();
    if (is_watched_ || is_written_) give_changes();
    LiveReconstruction* reconstruction = scan_->reconstruction();
    if (reconstruction != nullptr && has_unseen_frames_) reconstruction->request();
  }

 private:
  const ScanGrid& grid() const { return scan_->grid(); }

  void note_off_grid(const std::vector<ScanFrame>& frames) {
    if (frames.empty()) return;
    if (off_grid_ == 0) {
      const ScanConfig& scan = config_.scan.value();
      const auto place = [](const ScanAxisConfig& axis, double position) {
        return axis.value.empty() ? "" : fmt::format(", with {} = {}", quoted_text(axis.value), position);
      };
      log_warning("series {}: the frame {}{}{} is off the scan's grid", quoted_text(series_.name),
                  frames[0].id, place(scan.fast, frames[0].fast), place(scan.slow, frames[0].slow));
    }
    off_grid_ += frames.size();
    series_.shortfalls.left_out += frames.size();
  }

  /// Says whether this series' file gets the whole scan. If a later series is open, that one's will.
  bool holds_scan(const SeriesEnd& end) const {
    if (*scan_->open_series.rbegin() > number_ || (scan_->is_final && number_ < grid().series_count()))
      return false;
    const bool was_cut_short = end.reason != CloseReason::complete && end.reason != CloseReason::end;
    return was_cut_short || (!is_watched_ && number_ == 1) || grid().ends_with(number_);
  }

  void give_whole_scan() {
    scan_->is_final = true;
    give_lines(0, grid().lines(), true);
    give_counts();
    const auto& [lines_done, lines_redone, off_grid, surplus] = grid().counts();
    log_info("scan {} ends with the series {}: {} of {} lines, {} done again, {} frames off the grid",
             scan_->number(), quoted_text(series_.name), lines_done, grid().lines(), lines_redone, off_grid);
    if (LiveReconstruction* reconstruction = scan_->reconstruction())
      reconstruction->finish({setting_, emit_}, is_watched_);
  }

  std::uint32_t lines_in_message() const {
    const std::size_t line_bytes = grid().points() * (names_.size() + 2) * sizeof(double);
    return to_u32(std::max<std::size_t>(1, most_message_bytes / line_bytes));
  }

  void give_changes() {
    published_ = Clock::now();
    if (is_written_ && !std::exchange(has_written_, true)) changed_.insert(first_line_.value_or(0));
    if (grid().lines() <= lines_in_message() && seconds_since(published_whole_) >= publish_whole_s) {
      published_whole_ = published_;
      changed_.clear();
      return give_lines(0, grid().lines(), is_written_);
    }
    for (auto next = changed_.begin(); next != changed_.end();) {
      const std::uint32_t first = *next;
      std::uint32_t last = first;
      for (; next != changed_.end() && *next == last; ++next) ++last;
      give_lines(first, last, is_written_);
    }
    changed_.clear();
  }

  void give_lines(std::uint32_t first, std::uint32_t last, bool is_written) const {
    for (; first < last; first += lines_in_message()) {
      DerivedResult result = scan_->band(first, std::min(last, first + lines_in_message()), names_);
      result.topic = Topic::map;
      result.group = is_written ? "scan/data" : "";
      result.add("scan", std::vector{scan_->number()});
      result.add("series_number", std::vector<std::uint64_t>{number_});
      result.add("first_line", std::vector<std::uint64_t>{first});
      result.add("is_final", std::vector<std::uint64_t>{scan_->is_final ? 1U : 0U});
      result.add("fast", config_.scan.value().fast.positions);
      result.add("slow", config_.scan.value().slow.positions);
      add_counts(result);
      emit_(std::move(result));
    }
  }

  void add_counts(DerivedResult& result) const {
    const ScanGrid::Counts& counts = grid().counts();
    result.add("lines_done", std::vector{counts.lines_done});
    result.add("lines_redone", std::vector{counts.lines_redone});
    result.add("off_grid", std::vector{counts.off_grid});
    result.add("surplus", std::vector{counts.surplus});
  }

  void give_counts() const {
    DerivedResult result{.group = "scan"};
    add_counts(result);
    std::vector<std::uint8_t> names(grid().series_count() * stored_series_name_bytes);
    for (std::uint32_t i = 0; i < grid().series_count(); ++i) {
      const std::string name = valid_utf8(grid().series_name(i + 1).substr(0, stored_series_name_bytes - 4));
      std::copy_n(name.begin(), std::min(name.size(), stored_series_name_bytes),
                  &names[i * stored_series_name_bytes]);
    }
    result.add("series_names", std::move(names));
    emit_(std::move(result));
  }

  const Series& series_;
  const Config& config_;
  SliceSetting setting_;
  Emit emit_;
  std::vector<std::string> names_;
  std::shared_ptr<Scan> scan_;
  std::uint32_t number_;
  std::multiset<std::uint32_t>::iterator place_;
  bool is_watched_;
  std::set<std::uint32_t> changed_;  ///< The lines that are not published yet.
  std::optional<std::uint32_t> first_line_;
  /// The scan's first series writes its maps as they grow, if it has several lines. The others do not, or
  /// else the files of a scan would each hold a map.
  bool is_written_ = false;
  bool has_written_ = false, has_unseen_frames_ = false;
  std::uint64_t off_grid_ = 0;
  Clock::time_point published_ = Clock::now(), published_whole_ = published_;
};

/// Gives their lines to the series that opened before this one and have had no frame. If their frames do
/// come, their names lead them to those lines.
void pass_frameless_series(Scans& scans, const std::shared_ptr<const Series>& series) {
  const auto own =
      std::ranges::find_if(scans.frameless, [&](const auto& one) { return one.first.lock() == series; });
  if (own == scans.frameless.end()) return;
  for (auto earlier = scans.frameless.begin(); earlier != own && scans.current; ++earlier) {
    const ScanSeries& frameless = earlier->second;
    const ScanGrid& grid = scans.current->grid();
    if (frameless.continuation || grid.has_reached_end() || !grid.continues_with(frameless, {})) continue;
    scans.current->add_series(frameless);
    log_warning("series {} has no frame so far, and its line of the scan is empty",
                quoted_text(frameless.name));
  }
  scans.frameless.erase(scans.frameless.begin(), std::next(own));
}

/// Gives the done frame with the lowest id.
ScanFrame first_frame(const SeriesResults& results) {
  const std::vector<ScanFrame> frames = scan_frames(results);
  ScanFrame first{UINT64_MAX};
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (results.frames[i].state == FrameState::done && frames[i].id <= first.id) first = frames[i];
  }
  return first;
}

Accumulators accumulate(const AccumulatorInputs& inputs) {
  Scans& scans = inputs.lasting.get<Scans>();
  const std::shared_ptr<const Series>& series = inputs.first.series;
  const ReductionInfo& description = *inputs.first.description;
  pass_frameless_series(scans, series);
  Accumulators all;
  const bool suits = scans.current && scans.current->suits(inputs.config, description);
  if (series->continuation && scans.current &&
      (!suits || scans.current->grid().number_named(series->name) == 0)) {
    log_warning("series {}: its late frames belong to an earlier scan, and are in no map",
                quoted_text(series->name));
    ++series->shortfalls.left_out;
    return all;
  }
  if (!suits || !scans.current->grid().continues_with(ScanSeries(*series), first_frame(inputs.first))) {
    const std::uint64_t number = scans.current ? scans.current->number() + 1 : 1;
    if (scans.current && !scans.current->is_final && scans.current->open_series.empty()) {
      log_warning(
          "scan {} did not come to its end, so no file holds it; scatter analyze makes it of its lines",
          number - 1);
    }
    scans.current.reset();
    scans.current = std::make_shared<Scan>(number, series->config, description);
  }
  all.push_back(std::make_unique<ScanPart>(inputs, scans.current));
  return all;
}

/// This runs after the phases' files are read, which decide how many values there are.
void load(Config& config) {
  check_scan_rules(config);
  std::size_t bins = 0;
  for (const IntegrationConfig& integration : config.integrations) {
    if (config.tomography && config.tomography->integration == integration.name &&
        integration.needs_geometry())
      bins = integration.binning.bins;
  }
  check_scan_memory(config, bins);
}

/// Where lines go by their order, a series that has lost all its frames must take its line too.
void opened(LastingState& lasting, const std::shared_ptr<const Series>& series) {
  if (!series->config->scan || !series->config->scan->slow.value.empty()) return;
  auto& frameless = lasting.get<Scans>().frameless;
  if (frameless.size() == most_frameless_series) frameless.pop_front();
  frameless.emplace_back(series, ScanSeries(*series));
}

}  // namespace

constinit const StageType scan_stage{
    .name = "scan",
    .is_wanted = [](const Config& config) { return config.scan || config.tomography; },
    .load = load,
    .accumulate = accumulate,
    .opened = opened};

}  // namespace scatterd
