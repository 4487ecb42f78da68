#include "daemon/formats/hdf5/default_dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stack.hpp"

namespace scatterd::h5in {
namespace {

std::vector<std::string> all_paths(hid_t file) {
  std::vector<std::string> paths;
  const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type != H5L_TYPE_SOFT)
      static_cast<std::vector<std::string>*>(list)->push_back(std::string("/") + name);
    return 0;
  };
  h5::check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add, &paths), "list its datasets");
  return paths;
}

/// These are the names that NeXus and Data Exchange give to a detector's corrections.
bool is_correction(const std::string& path) {
  constexpr std::array<std::string_view, 4> starts{"pixel_mask", "flatfield", "data_dark", "data_white"};
  const std::string name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

/// Gives what is the same for every link to a dataset.
std::pair<std::filesystem::path, haddr_t> identity_of(hid_t dataset) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_info1_t info{};
#else
  H5O_info_t info{};
#endif
  h5::check(H5Oget_info2(dataset, &info, H5O_INFO_BASIC), "look at a dataset");
  return {std::filesystem::weakly_canonical(file_holding(dataset)), info.addr};
}

}  // namespace

std::string only_dataset(hid_t file) {
  std::map<std::pair<bool, bool>, std::vector<std::string>> ranked;  // The best candidates come first.
  std::set<std::pair<std::filesystem::path, haddr_t>> seen;
  std::string unreadable;
  for (const std::string& path : all_paths(file)) {
    try {
      if (!has_dataset(file, path)) continue;
      const h5::Handle dataset = open_dataset(file, path);
      const std::size_t rank = sizes_of(dataset).size();
      if (rank >= 2 && seen.insert(identity_of(dataset)).second)
        ranked[{is_correction(path), rank == 2}].push_back(path);
    } catch (const h5::Error& error) {
      unreadable = error.what();
    }
  }
  // A dataset that cannot be opened may well be the stack, so nothing less than a stack is taken in its
  // place.
  if (!unreadable.empty() && !ranked.contains({false, false})) throw InputError("{}", unreadable);
  if (ranked.empty()) throw NoImagesError("it has no dataset of two or more dimensions");
  std::vector<std::string>& found = ranked.begin()->second;
  if (found.size() == 1) return found[0];
  const std::size_t count = found.size();
  found.resize(std::min<std::size_t>(count, 5));
  std::ranges::transform(found, found.begin(), quoted_text);
  throw NoImagesError("{} of its datasets could hold images, such as {}; name one as FILE::/path", count,
                      fmt::join(found, ", "));
}

}  // namespace scatterd::h5in
