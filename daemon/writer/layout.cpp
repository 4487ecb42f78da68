#include "daemon/writer/layout.hpp"

#include <algorithm>

#include "daemon/images/hdf5/access.hpp"
#include "proto/error.hpp"

namespace scatterd {

void check_is_result(hid_t file, const std::string& name) {
  if (h5in::texts_at(file, "/entry/process/program") != std::vector<std::string>{"scatterd"} ||
      !h5in::has_dataset(file, "/entry/ledger/state")) {
    throw InputError("{} is no result file of scatterd", name);
  }
}

std::vector<std::string> per_frame_paths(hid_t file) {
  std::vector<std::string> groups{"values", "ledger", "data", "xpcs/frames"}, paths;
  for (const std::string& name : h5in::names_in(file, "/entry")) {
    if (h5in::has_dataset(file, "/entry/" + name + "/reduction/program")) groups.push_back(name + "/data");
  }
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
  const h5::Handle dataset = h5in::open_dataset(file, "/entry/ledger/state");
  const h5in::Sizes sizes = h5in::sizes_of(dataset);
  if (sizes.size() != 1) throw InputError("its ledger is damaged");
  std::vector<FrameState> states(sizes[0]);
  if (!states.empty())
    h5::check(H5Dread(dataset, H5T_NATIVE_UINT8, H5S_ALL, H5S_ALL, H5P_DEFAULT, states.data()),
              "read the ledger");
  return states;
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
