#include "daemon/stages/scan/scan.hpp"

#include <algorithm>

namespace scatterd {

std::vector<ScanFrame> scan_frames(const SeriesResults& results) {
  const ScanConfig& config = results.series->config->scan.value();
  const std::vector<double> fast = results.values(config.fast.value),
                            slow = results.values(config.slow.value);
  std::vector<ScanFrame> frames;
  frames.reserve(fast.size());
  for (std::size_t i = 0; i < fast.size(); ++i)
    frames.push_back({results.frames[i].frame.id, fast[i], slow[i]});
  return frames;
}

Scan::Scan(std::uint64_t number, std::shared_ptr<const Config> config, const ReductionInfo& description)
    : number_(number), config_(std::move(config)), grid_(*config_) {
  if (!config_->tomography) return;
  radial_ = reconstructed_axes(*config_, description).radial;
  sinogram_.emplace(grid_.lines(), grid_.points(), radial_.size());
  reconstruction_ = std::make_unique<LiveReconstruction>(number, *description.analysis->device, [this] {
    const std::lock_guard lock(mutex_);
    return SinogramState{sinogram_.value().snapshot(), grid_.angles()};
  });
}

bool Scan::suits(const Config& config, const ReductionInfo& description) const {
  const std::optional<TomographyConfig>&own = config_->tomography, &other = config.tomography;
  if (config.scan != config_->scan || own.has_value() != other.has_value()) return false;
  return !own || !other ||
         (own->integration == other->integration && own->rotation_is_fast == other->rotation_is_fast &&
          reconstructed_axes(config, description).radial == radial_);
}

std::uint32_t Scan::add_series(const ScanSeries& series) {
  const std::lock_guard lock(mutex_);
  return grid_.add_series(series);
}

Scan::Added Scan::add(std::uint32_t series, const SeriesResults& results,
                      const std::vector<std::string>& names) {
  const std::uint32_t points = grid_.points();
  std::vector<std::pair<std::vector<double>*, std::vector<double>>> columns;
  for (const std::string& name : names) {
    std::vector<double>& map =
        maps_.try_emplace(name, std::size_t{points} * grid_.lines(), no_value).first->second;
    columns.emplace_back(&map, results.values(name));
  }
  const std::vector<ScanFrame> frames = scan_frames(results);
  const std::optional<CurveColumns> curves =
      sinogram_ ? std::optional<CurveColumns>(results) : std::optional<CurveColumns>();
  const auto blank = [&](std::size_t cell) {
    for (auto& [name, map] : maps_) map[cell] = no_value;
  };
  Added added;
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (results.frames[i].state != FrameState::done) continue;
    const ScanGrid::Placed placed = grid_.put(series, frames[i]);
    if (!placed.is_on_grid) added.off_grid.push_back(frames[i]);
    if (!placed.cell) continue;
    const std::size_t cell = *placed.cell;
    for (const std::size_t emptied : placed.emptied) {
      blank(emptied);
      if (sinogram_) sinogram_->remove(emptied);
    }
    // After a reload, there are maps of values that this series does not have.
    if (maps_.size() > columns.size()) blank(cell);
    for (const auto& [map, values] : columns) (*map)[cell] = values[i];
    if (sinogram_ && curves) sinogram_->put(cell, *curves, results.frames[i].row);

    const std::uint32_t line = to_u32(cell / points), point = to_u32(cell % points);
    if (added.lines.empty() || added.lines.back() != line) added.lines.push_back(line);
    // A line whose last frame is lost ends with the first frame of the next one.
    const bool is_at_end = (point == 0 || point + 1 == points) && 2 * grid_.frames_on(line) > points;
    added.ends_line |= is_at_end || last_line_.value_or(line) != line;
    last_line_ = line;
    is_final = false;
  }
  return added;
}

DerivedResult Scan::band(std::uint32_t first, std::uint32_t last,
                         const std::vector<std::string>& names) const {
  const std::size_t begin = std::size_t{first} * grid_.points(), end = std::size_t{last} * grid_.points();
  const std::vector<std::uint64_t> shape{last - first, grid_.points()};
  DerivedResult result{.row = first};
  std::vector<std::uint32_t> series;
  std::vector<std::uint64_t> ids;
  for (std::size_t cell = begin; cell < end; ++cell) {
    series.push_back(grid_.source(cell).series);
    ids.push_back(grid_.source(cell).id);
  }
  result.add("series", std::move(series), shape);
  result.add("id", std::move(ids), shape);
  for (const std::string& name : names) {
    const std::span<const double> cells = std::span(maps_.at(name)).subspan(begin, end - begin);
    result.add("values/" + name, std::vector(cells.begin(), cells.end()), shape);
  }
  return result;
}

}  // namespace scatterd
