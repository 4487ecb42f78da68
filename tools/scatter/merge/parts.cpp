#include "tools/scatter/merge/parts.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "daemon/config/changes.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "proto/json.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

/// A file that has no list of revisions has one, which /entry/process describes.
std::vector<Json> revisions_of(const PartFile& part) {
  if (!part.has_frames()) return {};
  std::vector<Json> records;
  if (h5in::has_dataset(part.file, "/entry/process/revisions")) {
    std::istringstream lines(
        std::string(text_of(entry_numbers<std::uint8_t>(part.file, "process/revisions"))));
    for (std::string line; std::getline(lines, line) && !lines.eof();)
      records.push_back(parse_json_object(bytes_of(line), "a revision of " + part.name));
    return records;
  }
  Json checksums = Json::object();
  for (const std::string& role : h5in::names_in(part.file, "/entry/process/checksums"))
    checksums[role] = entry_text(part.file, "process/checksums/" + role);
  records.push_back({{"revision", 0},
                     {"config", entry_text(part.file, "process/config")},
                     {"poni", entry_text(part.file, "process/poni")},
                     {"checksums", checksums}});
  return records;
}

/// Gives each different revision a number, and returns their lines.
std::string renumber_revisions(std::deque<PartFile>& parts) {
  std::map<std::string, std::uint32_t> numbers;
  std::string lines;
  for (PartFile& part : parts) {
    for (Json record : revisions_of(part)) {
      const std::string content = result_settings(text_member(record, "config")) +
                                  text_member(record, "poni") + dumped(required_member(record, "checksums"));
      const auto [place, is_new] = numbers.try_emplace(content, numbers.size());
      part.revisions[static_cast<std::uint32_t>(count_of(required_member(record, "revision"), "revision"))] =
          place->second;
      record["revision"] = place->second;
      if (is_new) lines += dumped(record) + '\n';
    }
  }
  return lines;
}

void check_share_revisions(const std::deque<PartFile>& parts, const PartFile& first) {
  std::set<std::uint32_t> reached;
  const auto reach = [&](const PartFile& part) {
    for (const auto& [own, merged] : part.revisions) reached.insert(merged);
  };
  const auto is_reached = [&](const PartFile& part) {
    return part.revisions.empty() || std::ranges::any_of(part.revisions, [&](const auto& pair) {
             return reached.contains(pair.second);
           });
  };
  reach(first);
  for (std::size_t before = 0; std::exchange(before, reached.size()) != reached.size();) {
    for (const PartFile& part : parts) {
      if (is_reached(part)) reach(part);
    }
  }
  const auto stranger = std::ranges::find_if_not(parts, is_reached);
  if (stranger == parts.end()) return;
  throw InputError(
      "{} and {} differ in their settings, geometry or corrections (see /entry/process); "
      "--mixed joins them all the same",
      first.name, stranger->name);
}

/// Gives what must be the same in all parts, by its path.
std::map<std::string, std::string> form_of(const PartFile& part) {
  std::map<std::string, std::string> form{
      {"/entry/process/frame_dtype", entry_text(part.file, "process/frame_dtype")}};
  const auto add_numbers = [&](const std::string& path) {
    if (!h5in::has_dataset(part.file, "/entry/" + path)) return;
    const std::vector<double> numbers = entry_numbers<double>(part.file, path);
    form["/entry/" + path] = text_of(bytes_of(std::span(numbers)));
  };
  add_numbers("process/frame_shape");
  for (const std::string& name : integrations_in(part.file)) {
    const std::string input = name + "/reduction/input/";
    form["/entry/" + input + "unit"] = entry_text(part.file, input + "unit");
    for (const char* setting : {"incidence_deg", "tilt_deg", "sample_orientation", "second_range"})
      add_numbers(input + setting);
  }
  for (const std::string& path : per_frame_paths(part.file)) {
    if (!path.starts_with("/entry/ledger/")) form[path] = "";
  }
  for (const StoredGroup& group : column_groups_in(part.file)) {
    for (const std::string& axis : group.axes) add_numbers(group.path + "/" + axis);
    for (const std::string& column : group.ragged) form[group.path_of(column)] = "ragged";
    if (!group.axes.empty()) continue;  // Equal axes imply cells of equal shapes.
    for (const std::string& column : group.fixed) {
      const std::vector<hsize_t> sizes = part.sizes(group.path_of(column));
      for (std::size_t i = 1; i < sizes.size(); ++i)
        form[group.path_of(column)] += fmt::format("{} ", sizes[i]);
    }
  }
  return form;
}

void check_same_form(const std::deque<PartFile>& parts, const PartFile& first) {
  const auto wanted = form_of(first);
  for (const PartFile& part : parts) {
    std::vector<std::pair<std::string, std::string>> differences;
    if (part.has_frames())
      std::ranges::set_symmetric_difference(wanted, form_of(part), std::back_inserter(differences));
    if (!differences.empty())
      throw InputError("{} and {} differ in {}, so their rows do not go together", first.name, part.name,
                       differences[0].first);
  }
}

}  // namespace

std::vector<hsize_t> PartFile::sizes(const std::string& path) const {
  if (!h5in::has_dataset(file, path)) return {};
  const h5in::Sizes found = h5in::sizes_of(h5in::open_dataset(file, path));
  return {found.begin(), found.end()};
}

PartSet::PartSet(const std::vector<std::string>& names, const fs::path& output, bool mixed) {
  for (const std::string& name : names) {
    PartFile& part = all.emplace_back(
        PartFile{name, fs::relative(name, fs::absolute(output).parent_path()), open_result(name)});
    if (entry_text(part.file, "ledger/reason").empty())
      throw InputError("{} is not closed; if its daemon is gone, run scatter recover", name);
    part.states = read_states(part.file);
    if (first == nullptr && part.has_frames()) first = &part;
  }
  if (first == nullptr) throw InputError("none of the files has a frame");
  check_same_form(all, *first);
  revision_lines = renumber_revisions(all);
  if (!mixed) check_share_revisions(all, *first);
}

}  // namespace scatterd
