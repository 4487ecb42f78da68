#include "daemon/outputs/nexus/layout.hpp"

#include <algorithm>
#include <cmath>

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

bool is_result(hid_t file) {
  return h5in::has_dataset(file, "/entry/ledger/state") &&
         h5in::texts_at(file, "/entry/process/program") == std::vector<std::string>{"scatterd"};
}

void check_is_result(hid_t file, const std::string& name) {
  if (!is_result(file)) throw InputError("{} is no result file of scatterd", name);
}

h5::Handle open_result(const std::filesystem::path& path) {
  h5::Handle file;
  try {
    file = h5in::open_file(path);
  } catch (const h5::Error& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
  check_is_result(file, path.string());
  // HDF5 would give NaN or zeros for an absent part, without a word.
  const h5::Handle creation(H5Dget_create_plist(h5in::open_dataset(file, "/entry/values/time")),
                            "look for its parts");
  std::size_t parts = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) H5Pget_virtual_count(creation, &parts);
  for (std::size_t i = 0; i < parts; ++i) {
    std::string name = h5in::text_from(
        [&](char* text, std::size_t size) { return H5Pget_virtual_filename(creation, i, text, size); });
    for (std::size_t at = name.find("%%"); at != std::string::npos; at = name.find("%%", at + 1))
      name.erase(at, 1);
    if (const std::filesystem::path part = h5in::resolved(path, name); !std::filesystem::exists(part))
      throw InputError("{} needs its part {}, which is absent", path.string(), part.string());
  }
  return file;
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

std::vector<FrameState> read_states(hid_t file) {
  if (h5in::sizes_of(h5in::open_dataset(file, "/entry/ledger/state")).size() != 1)
    throw InputError(
        "it is a stack of series, which only `scatter export --columns` and Python read; give one of its "
        "lines");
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
