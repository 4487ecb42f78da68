#include "daemon/calibration/geometry/named_file.hpp"

#include "daemon/base/log.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

std::optional<std::filesystem::path> find_named_file(std::string_view name,
                                                     const std::filesystem::path& folder) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(folder / name, ignored)) return folder / name;
  std::filesystem::path beside = folder / name.substr(name.find_last_of("/\\") + 1);
  if (!std::filesystem::is_regular_file(beside, ignored)) return std::nullopt;
  log_warning("there is no file {}; using {}", quoted_text(name), quoted_text(beside.string()));
  return beside;
}

std::filesystem::path named_file(std::string_view what, std::string_view name,
                                 const std::filesystem::path& folder) {
  if (const auto path = find_named_file(name, folder)) return *path;
  throw InputError("the {} {} is neither at that path nor in {}", what, quoted_text(name),
                   quoted_text(folder.string()));
}

}  // namespace scatterd
