#include "daemon/outputs/nexus/layout.hpp"

#include <algorithm>

#include "daemon/formats/hdf5/access.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// Gives the names of the datasets in a group that have at least one dimension.
std::vector<std::string> arrays_in(hid_t file, const std::string& group) {
  std::vector<std::string> names = h5in::names_in(file, "/entry/" + group);
  std::erase_if(names, [&](const std::string& name) {
    const std::string path = fmt::format("/entry/{}/{}", group, name);
    return !h5in::has_dataset(file, path) || h5in::sizes_of(h5in::open_dataset(file, path)).empty();
  });
  return names;
}

StoredGroup integration_group(hid_t file, const std::string& name) {
  StoredGroup group{name, name + "/data"};
  for (const std::string& array : arrays_in(file, group.path))
    (array.ends_with("_axis") ? group.axes : group.fixed).push_back(array);
  return group;
}

/// The result has no columns if the member `name` of /entry is not a column group.
StoredGroup collection_group(hid_t file, const std::string& name) {
  StoredGroup group{name, name, h5in::texts_at(file, "/entry/" + name, "fixed_columns"),
                    h5in::texts_at(file, "/entry/" + name, "ragged_columns")};
  if (group.fixed.empty() && group.ragged.empty()) {
    // Release 0.1 wrote its events without the two attributes.
    const bool has_events = name == "events" && h5in::has_dataset(file, group.path_of("pixels"));
    return has_events ? StoredGroup{name, name, {"left_out"}, {"pixels", "counts"}} : group;
  }
  for (const std::string& array : arrays_in(file, name)) {
    const bool is_column =
        std::ranges::count(group.fixed, array) + std::ranges::count(group.ragged, array) > 0;
    if (array.ends_with("_axis") && !is_column) group.axes.push_back(array);
  }
  return group;
}

}  // namespace

std::vector<StoredGroup> column_groups_in(hid_t file) {
  std::vector<StoredGroup> groups{{"values", "values", arrays_in(file, "values")}};
  for (const std::string& name : integrations_in(file)) groups.push_back(integration_group(file, name));
  for (const std::string& name : h5in::names_in(file, "/entry")) {
    StoredGroup group = collection_group(file, name);
    if (!group.fixed.empty() || !group.ragged.empty()) groups.push_back(std::move(group));
  }
  return groups;
}

std::vector<std::string> per_frame_paths(hid_t file) {
  std::vector<std::string> paths;
  for (const char* group : {"ledger", "data", "xpcs/frames"}) {
    for (const std::string& name : arrays_in(file, group))
      paths.push_back(fmt::format("/entry/{}/{}", group, name));
  }
  for (const StoredGroup& group : column_groups_in(file)) {
    for (const std::string& name : group.fixed) paths.push_back(group.path_of(name));
    if (!group.ragged.empty()) paths.insert(paths.end(), {group.path_of("start"), group.path_of("length")});
  }
  // A writer that was killed may have named a column without having made its dataset.
  std::erase_if(paths, [&](const std::string& path) { return !h5in::has_dataset(file, path); });
  return paths;
}

bool ended_early(hid_t file) {
  const std::string verdict = entry_text(file, "ledger/verdict"), reason = entry_text(file, "ledger/reason");
  if (!verdict.empty()) return Verdict(verdict).has(Flaw::early_end);
  return reason != "complete" && reason != "end" && reason != "merged";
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

Verdict verdict_of_rows(const std::vector<FrameState>& states,
                        const std::function<std::vector<std::uint8_t>(const std::string&)>& flags_at) {
  const auto flags_done_row = [&](const std::string& path) {
    const std::vector<std::uint8_t> flags = flags_at(path);
    for (std::size_t row = 0; row < std::min(flags.size(), states.size()); ++row) {
      if (flags[row] != 0 && states[row] == FrameState::done) return true;
    }
    return false;
  };
  Verdict verdict;
  verdict.add(Flaw::lost_frames, totals_of(states).done < states.size());
  verdict.add(Flaw::bad_monitors, flags_done_row("ledger/bad_monitor"));
  verdict.add(Flaw::left_out, flags_done_row("events/left_out"));
  return verdict;
}

}  // namespace scatterd
