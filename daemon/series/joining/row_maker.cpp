#include "daemon/series/joining/row_maker.hpp"

#include <fmt/format.h>

#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/outputs/value_names.hpp"
#include "daemon/series/given_values.hpp"
#include "daemon/series/series_names.hpp"

namespace scatterd {
namespace {

bool is_done(const std::optional<DetectorPart>& part) {
  return part && part->result.state == FrameState::done;
}

bool has_intensities(const std::optional<DetectorPart>& part) {
  return is_done(part) && !part->result.bad_monitor;
}

std::string why_lacking(const std::string& detector, const std::optional<DetectorPart>& part) {
  if (!part) return detector + " lacks it";
  if (is_done(part)) return detector + " has a bad monitor for it";
  return fmt::format("{} has it as {} ({})", detector,
                     state_names.at(static_cast<std::size_t>(part->result.state)), part->result.frame.error);
}

/// The memory of some rows, which counts as being on its way for as long as it exists.
struct RowMemory {
  RowMemory(std::shared_ptr<std::atomic<std::size_t>> its_counter, std::size_t its_bytes)
      : counter(std::move(its_counter)), bytes(its_bytes) {
    *counter += bytes;
  }
  RowMemory(const RowMemory&) = delete;
  RowMemory& operator=(const RowMemory&) = delete;
  ~RowMemory() { *counter -= bytes; }

  std::shared_ptr<std::atomic<std::size_t>> counter;
  std::size_t bytes;
  std::vector<std::vector<double>> groups;
};

std::size_t row_bytes(const ReductionInfo& description) {
  std::size_t bytes = sizeof(ReducedFrame);
  for (const ColumnGroup& group : description.columns.at(Dtype::float32)) bytes += group.record_bytes();
  return bytes;
}

}  // namespace

RowMaker::RowMaker(std::shared_ptr<PatternRevision> revision, std::vector<std::string> detectors,
                   std::shared_ptr<std::atomic<std::size_t>> bytes_out)
    : revision_(std::move(revision)), bytes_out_(std::move(bytes_out)) {
  for (std::string& detector : detectors) sources_.push_back({std::move(detector)});
}

void RowMaker::set_series(std::size_t detector, std::shared_ptr<const Series> series) {
  sources_[detector] = {sources_[detector].detector, std::move(series)};
}

bool RowMaker::changes_description(const JoinedRow& row) const {
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (is_done(row.parts[i]) && row.parts[i]->description != sources_[i].description) return true;
  }
  return false;
}

void RowMaker::describe(const DetectorPart& part) {
  try {
    common_ = revision_->describe(part.axes(revision_->integration().name), part.description->wavelength);
  } catch (const InputError& error) {
    error_ = error.what();
  }
}

/// Says why a part cannot be added to the others, or is empty. The first part settles the axes and the
/// sample's angles, which a series may bring in place of the config's.
std::string RowMaker::objection_to(const DetectorPart& part) {
  constexpr const char* other_bins = "a reload came between the detectors' starts, so their bins differ";
  IntegrationConfig expected = revision_->integration();
  const PatternAxes& axes = part.axes(expected.name);
  expected.binning.grazing = axes.config.binning.grazing;
  if (!has_same_sums(axes.config, expected)) return error_.empty() ? other_bins : error_;
  if (!common_ && error_.empty()) describe(part);
  if (!common_) return error_;
  const PatternAxes& common = common_->patterns[0];
  if (axes.config.binning.grazing != common.config.binning.grazing)
    return "the detectors' series have different angles of the sample";
  return axes.radial == common.radial && axes.azimuthal == common.azimuthal ? "" : other_bins;
}

/// Notes how each part was reduced. One that cannot be added to the others becomes corrupt.
void RowMaker::take_descriptions(JoinedRow& row) {
  const IntegrationConfig& integration = revision_->integration();
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (!is_done(row.parts[i]) || row.parts[i]->description == sources_[i].description) continue;
    DetectorPart& part = row.parts[i].value();
    if (std::string objection = objection_to(part); !objection.empty()) {
      part.result.state = FrameState::corrupt;
      part.result.frame.error = std::move(objection);
      continue;
    }
    if (const auto own = part.description->wavelength;
        own && std::abs(*own / common_.value().wavelength.value_or(*own) - 1) > 1e-4)
      log_warning("{}: {} has the wavelength {} m, and another detector {} m", integration.name,
                  sources_[i].detector, *own, common_.value().wavelength.value_or(0));
    sources_[i].description = part.description;
    description_.reset();
  }
  if (common_ && !description_) description_ = with_provenance();
}

/// The revision rises whenever that of the pattern or of a detector does. The PONI texts are given as
/// comments, since no program should take them for the geometry of one detector.
std::shared_ptr<const ReductionInfo> RowMaker::with_provenance() const {
  const auto description = std::make_shared<ReductionInfo>(common_.value());
  for (const Source& source : sources_) {
    if (!source.description) continue;
    description->revision += source.description->revision;
    for (const auto& [role, checksum] : source.description->checksums)
      description->checksums[source.detector + ":" + role] = checksum;
    std::string_view rest = source.description->poni_text;
    while (!rest.empty()) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      description->poni_text += fmt::format("# {}: {}\n", source.detector, line);
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    }
  }
  return description;
}

void RowMaker::give_room(SeriesResults& results, std::size_t rows) const {
  const auto memory = std::make_shared<RowMemory>(bytes_out_, rows * row_bytes(*description_));
  for (const ColumnGroup& group : description_->columns.at(Dtype::float32)) {
    const std::vector<double>& records =
        memory->groups.emplace_back(divide_up(rows * group.record_bytes(), sizeof(double)));
    results.groups.push_back({&group, reinterpret_cast<const std::uint8_t*>(records.data())});
  }
  results.description = description_;
  results.memory = memory;
}

/// The time, the monitor and each value come from the first detector that has them.
void RowMaker::fill_values(Frame& frame, const JoinedRow& row, const Series& joined) {
  if (value_names_.empty()) {
    ValueNames offered;
    for (const Source& source : sources_) {
      for (const std::string& name : source.description ? given_names_of(*source.series) : ValueNames()) {
        if (std::ranges::count(offered, name) == 0) offered.push_back(name);
      }
    }
    joined.further_values = further_values_for(joined, offered);
    value_names_ = given_names_of(joined);
  }
  frame.values.assign(value_names_.size(), no_value);
  std::size_t monitors = 0, parts = 0;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    if (!is_done(row.parts[i])) continue;
    std::vector<std::size_t>& places = sources_[i].value_places;
    if (places.empty()) {
      const ValueNames own = given_names_of(*sources_[i].series);
      for (const std::string& name : value_names_)
        places.push_back(std::ranges::find(own, name) - own.begin());
    }
    const Frame& own = row.parts[i].value().result.frame;
    for (std::size_t value = 0; value < places.size(); ++value) {
      if (std::isnan(frame.values[value]) && places[value] < own.values.size())
        frame.values[value] = own.values[places[value]];
    }
    if (std::isnan(frame.time)) frame.time = own.time;
    if (!has_intensities(row.parts[i])) continue;
    if (std::isnan(frame.monitor)) frame.monitor = own.monitor;
    ++parts;
    monitors += std::isnan(own.monitor) ? 0 : 1;
  }
  if (monitors > 0 && monitors < parts && !std::exchange(has_warned_of_monitors_, true))
    log_warning("series {}: only some detectors have monitors; the others count as having one of 1",
                shown_name(joined));
  const std::size_t first_flag = joined.config->values.size() - sources_.size();
  for (std::size_t i = 0; i < sources_.size(); ++i)
    frame.values[first_flag + i] = has_intensities(row.parts[i]) ? 0 : 1;
}

/// A detector with a bad monitor is left out, so that the others' bins keep their intensities.
ReducedFrame RowMaker::join(const JoinedRow& row, const SeriesResults& results) {
  ReducedFrame joined{.state = FrameState::shed, .row = results.frames.size()};
  joined.frame.id = row.id;
  const bool has_good_monitor = std::ranges::any_of(row.parts, has_intensities);
  std::vector<const DetectorPart*> added;
  for (std::size_t i = 0; i < sources_.size(); ++i) {
    const std::optional<DetectorPart>& part = row.parts[i];
    const bool is_added = has_good_monitor ? has_intensities(part) : is_done(part);
    std::string& text = is_added ? joined.frame.source : joined.frame.error;
    text += text.empty() ? "" : "; ";
    text += is_added ? sources_[i].detector + ": " + sources_[i].series->name
                     : why_lacking(sources_[i].detector, part);
    if (is_added) added.push_back(&part.value());
    if (part && part->result.state == FrameState::corrupt) joined.state = FrameState::corrupt;
  }
  if (added.empty()) return joined;
  joined.state = FrameState::done;
  joined.bad_monitor = !has_good_monitor;
  joined.frame.format = {description_->shape, Dtype::float32};
  fill_values(joined.frame, row, *results.series);
  add_parts(added, revision_->integration(), results.groups.front(), joined.row);
  return joined;
}

SeriesResults RowMaker::make(const std::shared_ptr<const Series>& joined, std::span<JoinedRow>& rows) {
  take_descriptions(rows.front());
  constexpr std::size_t most_rows = 4096;
  const std::size_t room = MemoryBudget(revision_->config->limits).joined_rows() / 4;
  const std::size_t most = description_ ? std::min(most_rows, room / row_bytes(*description_)) : most_rows;
  std::size_t count = 1;
  while (count < std::min(most, rows.size()) && !changes_description(rows[count])) ++count;
  SeriesResults results{.series = joined};
  if (description_) give_room(results, count);
  for (JoinedRow& row : rows.first(count)) {
    results.frames.push_back(join(row, results));
    row.parts.clear();
  }
  rows = rows.subspan(count);
  return results;
}

}  // namespace scatterd
