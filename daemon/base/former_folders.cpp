#include "daemon/base/former_folders.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "daemon/base/draft_file.hpp"
#include "daemon/base/files.hpp"
#include "daemon/base/log.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view list_name = ".scatterd-former-folders";

std::set<std::string> read_list(const fs::path& folder) {
  const fs::path list = folder / list_name;
  if (std::error_code ignored; !fs::exists(list, ignored)) return {};
  try {
    return nlohmann::json::parse(read_file(list, max_text_bytes)).get<std::set<std::string>>();
  } catch (const std::exception& error) {
    log_warning("the list of former output folders in {} cannot be used: {}", quoted_text(list.string()),
                error.what());
    return {};
  }
}

bool holds_notes(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored), [](const fs::directory_entry& entry) {
    const std::string name = entry.path().filename();
    return name.starts_with(".scatterd-") && !name.starts_with(DraftFile::prefix) && name != list_name;
  });
}

}  // namespace

std::vector<fs::path> with_former_folders(const fs::path& folder) {
  std::vector<fs::path> folders{folder};
  std::ranges::copy(read_list(folder), std::back_inserter(folders));
  return folders;
}

void list_former_folder(const fs::path& folder, const fs::path& former) {
  if (folder == former) return;
  std::set<std::string> listed = read_list(folder);
  for (const fs::path& other : with_former_folders(former)) {
    if (std::error_code ignored; holds_notes(other) && !fs::equivalent(other, folder, ignored))
      listed.insert(fs::absolute(other));
  }
  if (!listed.empty()) write_file(folder / list_name, bytes_of(nlohmann::json(listed).dump()));
}

void forget_finished_folders(const fs::path& folder) {
  const std::set<std::string> listed = read_list(folder);
  if (std::error_code ignored; !listed.empty() && std::ranges::none_of(listed, holds_notes))
    fs::remove(folder / list_name, ignored);
}

}  // namespace scatterd
