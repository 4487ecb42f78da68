#include "daemon/inputs/start_store.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/base/files.hpp"
#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int format_version = 1;

/// CBOR: [version, protocol, part, ...], and then as text the file's name, if one was given apart.
std::vector<std::uint8_t> packed(std::span<const Bytes> parts, Protocol protocol,
                                 const std::string& file = {}) {
  Json list{format_version, protocol};
  for (const Bytes part : parts) list.push_back(Json::binary({part.begin(), part.end()}));
  if (!file.empty()) list.push_back(file);
  return Json::to_cbor(list);
}

StartMessage unpacked(const fs::path& path, const Config& config,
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
    : directory_(config.write.value().directory), most_(config.limits.open_series) {
  // Daemons that share a folder differ in their inputs, if not in their names.
  prefix_ = fmt::format(".scatterd-start-{}-",
                        Hash().add(config.name).add(config.inputs.at(0).endpoint.address).hex());
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_, ignored)) {
    if (!entry.path().filename().native().starts_with(prefix_)) continue;
    try {
      const StartMessage start = unpacked(entry.path(), config, parsers);
      log_info("series {} was open when the daemon last ran; further frames of it will be a continuation",
               quoted_text(start.series));
      kept_.push_back({start.series, start});
    } catch (const std::exception& error) {
      log_warning("the start message in {} cannot be used: {}", quoted_text(entry.path().string()),
                  error.what());
      fs::remove(entry.path(), ignored);
    }
  }
}

fs::path StartStore::path_of(const std::string& series) const {
  return directory_ / (prefix_ + Hash().add(series).hex());
}

void StartStore::forget(const std::string& series) {
  const auto found = std::ranges::find(kept_, series, &Kept::series);
  if (found == kept_.end()) return;
  file_writer_.remove(path_of(series));
  kept_.erase(found);
}

void StartStore::keep_file(const std::string& series, const std::string& file, std::span<const Bytes> parts,
                           Protocol protocol) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(kept_, series, &Kept::series) > 0)
    file_writer_.write(path_of(series), packed(parts, protocol, file));
}

void StartStore::see(const Message& message, std::span<const Bytes> parts, Protocol protocol,
                     const std::function<void(const Message&)>& resume) {
  const std::lock_guard lock(mutex_);
  if (const auto* start = std::get_if<StartMessage>(&message)) {
    forget(start->series);
    while (!kept_.empty() && (start->detector || kept_.size() >= most_)) forget(kept_.front().series);
    kept_.push_back({start->series});
    file_writer_.write(path_of(start->series), packed(parts, protocol));
    return;
  }
  const auto* frames = std::get_if<FramesMessage>(&message);
  const auto* end = std::get_if<EndMessage>(&message);
  if (frames == nullptr && end == nullptr) return;
  const auto kept = std::ranges::find(kept_, frames != nullptr ? frames->series : end->series, &Kept::series);
  if (kept == kept_.end()) return;
  if (const std::optional<StartMessage> start = std::exchange(kept->to_resume, std::nullopt)) resume(*start);
  if (end != nullptr) forget(end->series);
}

}  // namespace scatterd
