#include "daemon/outputs/live/series_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/base/numbers.hpp"
#include "proto/json.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_series = 2000, longest_name = 200;

std::string shortened(std::string_view text) {
  return valid_utf8(text.substr(0, longest_name));
}

}  // namespace

std::string sample_in(const std::string& meta) {
  if (meta.size() > mebibyte) return "";
  const Json parsed = Json::parse(meta, nullptr, false);
  if (!parsed.is_object()) return "";
  for (const auto& item : parsed.items()) {
    if (const std::string key = lowercase(item.key()); key != "sample" && key != "sample_name") continue;
    const Json* name = item.value().is_object() ? member(item.value(), "name") : &item.value();
    if (name != nullptr && name->is_string()) return shortened(name->get_ref<const std::string&>());
  }
  return "";
}

std::string SeriesList::key_of(const Series& series) {
  return fmt::format("{:.7f}-{:x}", series.start_time, std::hash<std::string>()(series.name) & 0xFFFFFF);
}

void SeriesList::add(ListedSeries listed) {
  const std::lock_guard lock(mutex_);
  entries_.push_back({std::move(listed)});
  ++version_;
}

void SeriesList::opened(const std::shared_ptr<const Series>& series) {
  ListedSeries listed{key_of(*series),    shortened(series->name),     sample_in(series->announcement.meta),
                      series->start_time, series->announcement.frames, series->file.now().path,
                      series->config};
  const std::lock_guard lock(mutex_);
  entries_.push_back({std::move(listed), series});
  if (entries_.size() > most_series) {
    const auto oldest = std::ranges::find_if(entries_, &Entry::has_closed);
    if (oldest != entries_.end()) entries_.erase(oldest);
  }
  ++version_;
}

void SeriesList::closed(const Series& series, const SeriesEnd& end) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_.rbegin(), entries_.rend(), &series,
                                       [](const Entry& entry) { return entry.series.get(); });
  if (found == entries_.rend()) return;
  found->has_closed = true;
  if (!end.late_announcement) return;
  found->listed.sample = sample_in(end.late_announcement->meta);
  found->listed.frames = end.late_announcement->frames;
  ++version_;
}

void SeriesList::look_at_files() {
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (!entry.series) continue;
    const FileStatus::State file = entry.series->file.now();
    if (std::exchange(entry.listed.file, file.path) != file.path) ++version_;
    if (entry.has_closed && file.stage == FileStatus::Stage::closed) entry.series.reset();
  }
}

std::vector<ListedSeries> SeriesList::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<ListedSeries> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) all.push_back(entry.listed);
  return all;
}

std::optional<ListedSeries> SeriesList::find(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.listed.key == key; });
  return found == entries_.end() ? std::nullopt : std::optional(found->listed);
}

}  // namespace scatterd
