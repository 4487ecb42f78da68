#include "daemon/inputs/zeromq/start_store.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/base/files.hpp"
#include "daemon/base/former_folders.hpp"
#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int format_version = 1;

/// A stored start is the CBOR list [version, protocol, part, ...]. If the series took its file name from
/// `/next_file`, that name is the last item.
std::vector<std::uint8_t> encode_start(std::span<const Bytes> parts, Protocol protocol,
                                       const std::string& file = {}) {
  Json list{format_version, protocol};
  for (const Bytes part : parts) list.push_back(Json::binary({part.begin(), part.end()}));
  if (!file.empty()) list.push_back(file);
  return Json::to_cbor(list);
}

StartMessage read_start(const fs::path& path, const Config& config,
                        const std::map<Protocol, std::shared_ptr<Parser>>& parsers) {
  const Json list = Json::from_cbor(read_file(path, 8 * config.limits.message_mb << 20));
  if (list.at(0) != format_version || list.size() < 3) throw std::runtime_error("its format is not known");
  const bool named = list.back().is_string();
  std::vector<Bytes> parts;
  for (std::size_t i = 2; i < list.size() - (named ? 1 : 0); ++i) parts.emplace_back(list[i].get_binary());
  StartMessage start = std::get<StartMessage>(parsers.at(list.at(1).get<Protocol>())->parse(parts));
  if (named) start.file = list.back().get<std::string>();
  start.resumed = true;
  return start;
}

}  // namespace

StartStore::StartStore(const Config& config, const std::map<Protocol, std::shared_ptr<Parser>>& parsers)
    : directory_(config.write.value().directory), max_open_(config.limits.open_series) {
  // Daemons that share a folder differ in their inputs, if not in their names.
  prefix_ = fmt::format(".scatterd-start-{}-",
                        Hash().add(config.name).add(config.inputs.at(0).endpoint.address).hex());
  for (const fs::path& folder : with_former_folders(directory_)) read_starts(folder, config, parsers);
}

void StartStore::read_starts(const fs::path& folder, const Config& config,
                             const std::map<Protocol, std::shared_ptr<Parser>>& parsers) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (!entry.path().filename().native().starts_with(prefix_)) continue;
    try {
      const StartMessage start = read_start(entry.path(), config, parsers);
      log_info("series {} was open when the daemon last ran; further frames of it will be a continuation",
               quoted_text(start.series));
      open_.push_back({start.series, entry.path(), start});
    } catch (const std::exception& error) {
      log_warning("the start message in {} cannot be used: {}", quoted_text(entry.path().string()),
                  error.what());
      fs::remove(entry.path(), ignored);
    }
  }
}

void StartStore::move_to(const fs::path& directory) {
  const std::lock_guard lock(mutex_);
  directory_ = directory;
}

void StartStore::forget(const std::string& series) {
  const auto found = std::ranges::find(open_, series, &OpenSeries::series);
  if (found == open_.end()) return;
  file_writer_.remove(found->path);
  open_.erase(found);
}

void StartStore::forget_closed(
    const std::function<std::optional<SeriesStatus>(const std::string&)>& status_of) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> closed;
  for (const OpenSeries& open : open_) {
    // An earlier series of the name may be the latest that the engine knows of.
    const std::optional<SeriesStatus> status = status_of(open.series);
    if (status && status->reason && status->start_time >= open.recorded) closed.push_back(open.series);
  }
  for (const std::string& series : closed) forget(series);
}

void StartStore::record_file(const std::string& series, const std::string& file, std::span<const Bytes> parts,
                             Protocol protocol) {
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find(open_, series, &OpenSeries::series); found != open_.end())
    file_writer_.write(found->path, encode_start(parts, protocol, file));
}

void StartStore::record(const Message& message, std::span<const Bytes> parts, Protocol protocol,
                        const std::function<void(const Message&)>& resume) {
  const std::lock_guard lock(mutex_);
  if (const auto* start = std::get_if<StartMessage>(&message)) {
    forget(start->series);
    while (!open_.empty() && (start->detector || open_.size() >= max_open_)) forget(open_.front().series);
    open_.push_back({start->series, directory_ / (prefix_ + Hash().add(start->series).hex())});
    file_writer_.write(open_.back().path, encode_start(parts, protocol));
    return;
  }
  const auto* frames = std::get_if<FramesMessage>(&message);
  const auto* end = std::get_if<EndMessage>(&message);
  if (frames == nullptr && end == nullptr) return;
  const auto found =
      std::ranges::find(open_, frames != nullptr ? frames->series : end->series, &OpenSeries::series);
  if (found == open_.end()) return;
  if (const std::optional<StartMessage> start = std::exchange(found->to_resume, std::nullopt)) resume(*start);
  if (end != nullptr) forget(end->series);
}

}  // namespace scatterd
