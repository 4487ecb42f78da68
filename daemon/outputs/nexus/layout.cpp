#include "daemon/outputs/nexus/layout.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/formats/hdf5/access.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

void check_is_result(hid_t file, const std::string& name) {
  if (h5in::texts_at(file, "/entry/process/program") != std::vector<std::string>{"scatterd"} ||
      !h5in::has_dataset(file, "/entry/ledger/state")) {
    throw InputError("{} is no result file of scatterd", name);
  }
}

std::string entry_text(hid_t file, const std::string& path) {
  const std::vector<std::string> texts = h5in::texts_at(file, "/entry/" + path);
  return texts.empty() ? "" : texts[0];
}

std::optional<double> known_number(hid_t file, const std::string& path) {
  const std::optional<double> number = h5in::number_at(file, "/entry/" + path);
  return number && std::isnan(*number) ? std::nullopt : number;
}

void read_all(hid_t file, const std::string& path, std::uint64_t most, hid_t type,
              const std::function<void*(std::size_t)>& room) {
  const std::string doing = "read /entry/" + path;
  const h5::Handle dataset = h5in::open_dataset(file, "/entry/" + path);
  const auto count = static_cast<std::uint64_t>(
      h5::check(H5Sget_simple_extent_npoints(h5::Handle(H5Dget_space(dataset), doing)), doing));
  if (count > most) throw InputError("/entry/{} has {} numbers, past the limit of {}", path, count, most);
  if (count > 0) h5::check(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, room(count)), doing);
}

std::vector<std::string> integrations_in(hid_t file) {
  std::vector<std::string> names = h5in::names_in(file, "/entry");
  std::erase_if(names, [&](const std::string& name) {
    return !h5in::has_dataset(file, "/entry/" + name + "/reduction/program");
  });
  return names;
}

std::vector<std::string> per_frame_paths(hid_t file) {
  std::vector<std::string> groups{"values", "ledger", "data", "xpcs/frames"}, paths;
  for (const std::string& name : integrations_in(file)) groups.push_back(name + "/data");
  for (const std::string& group : groups) {
    for (const std::string& name : h5in::names_in(file, "/entry/" + group)) {
      const std::string path = fmt::format("/entry/{}/{}", group, name);
      const bool is_axis = group != "values" && name.ends_with("_axis");
      if (!is_axis && h5in::has_dataset(file, path) &&
          !h5in::sizes_of(h5in::open_dataset(file, path)).empty())
        paths.push_back(path);
    }
  }
  for (const char* path : {"/entry/events/start", "/entry/events/length", "/entry/events/left_out"}) {
    if (h5in::has_dataset(file, path)) paths.emplace_back(path);
  }
  return paths;
}

std::vector<FrameState> read_states(hid_t file) {
  if (h5in::sizes_of(h5in::open_dataset(file, "/entry/ledger/state")).size() != 1)
    throw InputError("it is a stack of series, or its ledger is damaged");
  return entry_numbers<FrameState>(file, "ledger/state");
}

Totals totals_of(const std::vector<FrameState>& states) {
  const auto rows = [&](FrameState state) {
    return static_cast<std::uint64_t>(std::ranges::count(states, state));
  };
  return {.received = states.size() - rows(FrameState::missing),
          .done = rows(FrameState::done),
          .corrupt = rows(FrameState::corrupt),
          .shed = rows(FrameState::shed),
          .missing = rows(FrameState::missing)};
}

}  // namespace scatterd
