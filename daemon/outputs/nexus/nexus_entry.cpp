#include "daemon/outputs/nexus/nexus_entry.hpp"

#include <cmath>

#include "daemon/outputs/nexus/analysis_groups.hpp"
#include "daemon/outputs/nexus/derived_groups.hpp"
#include "daemon/outputs/nexus/nxazint.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "daemon/outputs/nexus/scan_groups.hpp"

namespace scatterd {
namespace {

constexpr double flush_after_s = 0.5;
constexpr std::size_t most_uncommitted = std::size_t{1} << 18;

}  // namespace

NexusEntry::NexusEntry(hid_t file, const Config& config, const Series& series, PageBudget& budget)
    : file_(file),
      config_(config),
      series_(series),
      budget_(budget),
      entry_(make_entry(file, config, series)),
      per_frame_(budget),
      derived_(budget),
      ledger_(entry_, series, per_frame_, budget),
      revisions_(entry_, per_frame_, budget) {
  const Node values = entry_.group("values", "NXcollection");
  std::vector<std::string> names = config.value_names();
  names.insert(names.begin(), {"time", "monitor"});
  for (const std::string& name : names) values_[name] = &per_frame_.add(values, name, {hdf5_type<double>()});
  values_.at("time")->node().attribute("units", "s");
}

void NexusEntry::prepare_for(const SeriesResults& results) {
  if (laid_out_) return;
  const Frame* first_done = nullptr;
  for (const ReducedFrame& result : results.frames) {
    if (!result.frame.source.empty()) ledger_.keep_sources(result.frame.source);
    if (first_done == nullptr && result.state == FrameState::done) first_done = &result.frame;
  }
  if (first_done != nullptr) lay_out(*results.description, *first_done, &results);
}

void NexusEntry::prepare_for(const DerivedResult& derived) {
  if (laid_out_) return;
  if (!derived.example->source.empty()) ledger_.keep_sources(derived.example->source);
  lay_out(*derived.description, *derived.example);
}

void NexusEntry::lay_out(const ReductionInfo& description, const Frame& first, const SeriesResults* results) {
  record_description(entry_, description, first.format.dtype);
  for (const std::string& name : series_.further_values)
    values_[name] = &per_frame_.add(entry_.open("values"), name, {hdf5_type<double>()});
  const bool monitored =
      !std::isnan(first.monitor) || config_.corrections.monitor || config_.has_late_monitor();
  const AzintSetting setting{config_, description.wavelength, monitored, !description.poni_text.empty()};
  const std::vector<ColumnGroup>& groups = description.columns.at(first.format.dtype);
  std::vector<std::string> plots;
  for (const PatternAxes& axes : description.patterns) {
    make_azint_subentry(entry_, axes, *std::ranges::find(groups, axes.config.name, &ColumnGroup::name),
                        setting, derived_);
    if (axes.config.write.every > 0 || axes.config.average) plots.push_back(axes.config.name);
  }
  for (const ColumnGroup& group : groups) {
    if (group.name != values_group) {
      groups_.emplace_back(entry_, group, series_.announcement.frames, results, per_frame_, budget_);
      continue;
    }
    for (const Column& value : group.columns) {
      if (!value.units.empty()) values_.at(value.name)->node().attribute("units", value.units);
    }
  }
  make_analysis_datasets(entry_, config_, description, derived_);
  if (config_.scan) make_scan_groups(entry_, config_, series_, description, derived_);
  if (config_.events) describe_events(entry_, description, config_.dtype_after(first.format.dtype), derived_);
  if (config_.xpcs) {
    const std::optional<double> frame_time = config_.xpcs->frame_time_or(series_.announcement.frame_time);
    make_live_xpcs_group(
        entry_, {description, series_.name, frame_time, series_.announcement.count_time, *config_.xpcs},
        derived_, per_frame_);
    plots.emplace_back("xpcs");
  }
  if (config_.images && config_.images->write) {
    make_images_group(entry_, *config_.images, description.shape, derived_);
    plots.emplace_back("images");
  }
  if (config_.write && config_.write->frames) {
    frames_.emplace(entry_, first.format);
    plots.emplace_back("data");
  }
  if (!plots.empty()) entry_.attribute("default", plots[0]);
  // The ledger may have rows already, and a reader expects each of them in every other per-frame dataset.
  grow_to(per_frame_.rows());
  per_frame_.write_out();
  h5::check(H5Fstart_swmr_write(file_), "open the file to readers");
  laid_out_ = true;
}

void NexusEntry::grow_to(std::uint64_t rows) {
  per_frame_.expect(rows);
  if (frames_) frames_->grow_to(per_frame_.rows());
}

void NexusEntry::put(const SeriesResults& results) {
  if (!unflushed_since_) unflushed_since_ = Clock::now();
  std::uint64_t rows = 0;
  for (const ReducedFrame& result : results.frames) rows = std::max(rows, result.frame.id + 1);
  grow_to(rows);
  if (frames_) frames_->put(results.frames);
  for (ColumnDatasets& group : groups_) group.put(results);
  for (const auto& [name, dataset] : values_) {
    const std::vector<double> values = results.values(name);
    for (std::size_t i = 0; i < values.size(); ++i) dataset->put_value(results.frames[i].frame.id, values[i]);
  }
  for (const ReducedFrame& result : results.frames) {
    ledger_.note(result);
    if (result.state == FrameState::done) revisions_.note(result.frame.id, *results.description);
  }
  flush_if_due();
}

void NexusEntry::put(const DerivedResult& derived) {
  if (!unflushed_since_) unflushed_since_ = Clock::now();
  derived_.put(derived);
}

void NexusEntry::flush_file() const {
  h5::check(H5Fflush(file_, H5F_SCOPE_LOCAL), "flush");
}

void NexusEntry::flush() {
  revisions_.write_out();
  derived_.write_out();
  for (ColumnDatasets& group : groups_) group.write_out_lists();
  per_frame_.write_out();
  flush_file();
  ledger_.commit();
  flush_file();
  unflushed_since_.reset();
}

void NexusEntry::flush_if_due() {
  if (!unflushed_since_) return;
  if (seconds_since(*unflushed_since_) >= flush_after_s || ledger_.uncommitted() >= most_uncommitted) flush();
}

void NexusEntry::finish(const SeriesEnd& end) {
  grow_to(end.length);
  flush();
  record_end_time(entry_);
  ledger_.record_end(end, Verdict(series_, end));
  flush_file();
}

std::uint64_t NexusEntry::dead_bytes() const {
  std::uint64_t bytes = 0;
  for (const ColumnDatasets& group : groups_) bytes += group.dead_bytes();
  return bytes;
}

}  // namespace scatterd
