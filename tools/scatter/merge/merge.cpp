#include "tools/scatter/merge/merge.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "daemon/base/descriptor.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/hdf5/copy.hpp"
#include "daemon/outputs/nexus/ledger_group.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/merge/gather.hpp"
#include "tools/scatter/new_hdf5_file.hpp"

namespace scatterd {
namespace {

constexpr std::string_view doing = "merge the files";

/// Each row comes from the first part that has it done, or else from the first that has it at all.
RowLayout interleave(const PartSet& parts) {
  hsize_t length = 0;
  for (const PartFile& part : parts.all) {
    length = std::max<hsize_t>(length, part.states.size());
    if (entry_text(part.file, "title") == entry_text(parts.first->file, "title")) continue;
    throw InputError(
        "{} and {} differ in /entry/title, so they are no parts of one series; for a scan's lines, give "
        "--stack",
        parts.first->name, part.name);
  }
  std::vector<PlacedRows> runs;
  hsize_t done_again = 0;
  for (hsize_t row = 0; row < length; ++row) {
    const auto has_it_done = [&](const PartFile& part) {
      return row < part.states.size() && part.states[row] == FrameState::done;
    };
    done_again += std::ranges::count_if(parts.all, has_it_done) > 1 ? 1 : 0;
    const PartFile* chosen = nullptr;
    for (const PartFile& part : parts.all) {
      if (row >= part.states.size() || part.states[row] == FrameState::missing) continue;
      if (chosen == nullptr ||
          (chosen->states[row] != FrameState::done && part.states[row] == FrameState::done))
        chosen = &part;
    }
    if (chosen == nullptr) continue;
    if (runs.empty() || runs.back().part != chosen || runs.back().to + runs.back().rows != row)
      runs.push_back({chosen, row, row, 0});
    ++runs.back().rows;
  }
  if (done_again > 0)
    log_warning(
        "{} of the {} rows are done in more than one file, and only the first of those files gives each; to "
        "keep separate runs, give --stack",
        done_again, length);
  return {{length}, runs};
}

RowLayout stack(const PartSet& parts) {
  hsize_t width = 0;
  for (const PartFile& part : parts.all) width = std::max<hsize_t>(width, part.states.size());
  RowLayout lines{{parts.all.size(), width}};
  for (const PartFile& part : parts.all)
    lines.runs.push_back({&part, 0, lines.runs.size() * width, part.states.size()});
  return lines;
}

/// Puts the parts' whole lists of a ragged group one after the other. After a crash the lists of one part may
/// differ in length, and then the shortest still covers every frame that is done.
RowLayout concatenate_lists(const PartSet& parts, const StoredGroup& group) {
  RowLayout lists{{0}};
  for (const PartFile& part : parts.all) {
    hsize_t items = HSIZE_UNDEF;
    for (const std::string& column : group.ragged) {
      const std::vector<hsize_t> sizes = part.sizes(group.path_of(column));
      items = std::min(items, sizes.empty() ? 0 : sizes[0]);
    }
    lists.runs.push_back({&part, 0, lists.grid[0], items});
    lists.grid[0] += items;
  }
  return lists;
}

class Merger {
 public:
  Merger(const PartSet& parts, bool stacked)
      : parts_(parts), model_(*parts.first), rows_(stacked ? stack(parts) : interleave(parts)) {
    for (const std::string& path : per_frame_paths(model_.file)) layouts_[path] = &rows_;
    for (const StoredGroup& group : column_groups_in(model_.file)) {
      if (group.ragged.empty()) continue;
      const RowLayout& lists = lists_[group.path_of("start")] = concatenate_lists(parts, group);
      for (const std::string& column : group.ragged) layouts_[group.path_of(column)] = &lists;
    }
  }
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;

  std::string write(const Node& root) const {
    copy_attributes(h5::Handle(H5Gopen2(model_.file, "/", H5P_DEFAULT), doing), root.id());
    copy_member(root, "", "entry");
    const Node ledger = root.open("entry/ledger");
    const std::vector<FrameState> states = this->states();
    Totals totals = totals_of(states);
    totals.not_taken = not_taken();
    const Verdict verdict = this->verdict(states, totals);
    close_ledger(ledger, totals, states.size(), "merged", verdict);
    const Node sources = ledger.group("parts", "NXcollection");
    for (std::size_t i = 0; i < parts_.all.size(); ++i)
      sources.text(fmt::format("part_{}", i), parts_.all[i].name);
    write_revisions(root.open("entry"));
    const bool stacked = rows_.grid.size() == 2;
    if (stacked) add_axis_to_plots(root.open("entry"));
    return fmt::format("{}{} rows, {} done, {} missing, {} corrupt, {} shed\nverdict: {}",
                       stacked ? fmt::format("{} lines of ", rows_.grid[0]) : "", rows_.grid.back(),
                       totals.done, totals.missing, totals.corrupt, totals.shed, verdict.text());
  }

 private:
  /// Gives `change(part, number)` for each merged row. The number is the one at `path` in the row's part, or
  /// 0 if the part lacks that dataset.
  template <class T, class Change>
  std::vector<T> recomputed(const std::string& path, Change change) const {
    std::map<const PartFile*, std::vector<T>> own;
    for (const PartFile& part : parts_.all) {
      if (!part.sizes(path).empty())
        own[&part] = entry_numbers<T>(part.file, path.substr(std::strlen("/entry/")));
      own[&part].resize(part.states.size());
    }
    std::vector<T> all(rows_.grid.size() == 1 ? rows_.grid[0] : rows_.grid[0] * rows_.grid[1]);
    for (const PlacedRows& run : rows_.runs) {
      const std::vector<T>& numbers = own[run.part];
      for (hsize_t row = 0; row < run.rows; ++row)
        all[run.to + row] = change(*run.part, numbers[run.from + row]);
    }
    return all;
  }

  /// Counts the frames that were announced but never taken. One shard's count may include frames that another
  /// shard has, so the counts are added only for a stack.
  std::uint64_t not_taken() const {
    std::uint64_t sum = 0, announced = rows_.grid[0];
    for (const PartFile& part : parts_.all) {
      const std::uint64_t own = entry_numbers<std::uint64_t>(part.file, "ledger/totals/not_taken", 1).at(0);
      sum += own;
      announced = std::max(announced, part.states.size() + own);
    }
    return rows_.grid.size() == 2 ? sum : announced - rows_.grid[0];
  }

  /// Each line of a stack must have had its end. Of the parts of one series, any may have had it.
  Verdict verdict(const std::vector<FrameState>& states, const Totals& totals) const {
    Verdict verdict = verdict_of_rows(states, [&](const std::string& flags) {
      return recomputed<std::uint8_t>("/entry/" + flags,
                                      [](const PartFile&, std::uint8_t flag) { return flag; });
    });
    std::size_t cut_short = 0;
    for (const PartFile& part : parts_.all) {
      const Verdict own(entry_text(part.file, "ledger/verdict"));
      for (const Flaw flaw : {Flaw::missing_values, Flaw::left_out}) verdict.add(flaw, own.has(flaw));
      cut_short += ended_early(part.file) ? 1 : 0;
    }
    verdict.add(
        Flaw::early_end,
        totals.not_taken > 0 || (rows_.grid.size() == 2 ? cut_short > 0 : cut_short == parts_.all.size()));
    return verdict;
  }

  std::vector<FrameState> states() const {
    return recomputed<FrameState>("/entry/ledger/state",
                                  [](const PartFile&, FrameState state) { return state; });
  }

  /// Shifts a ragged group's `start` by the place of each part in the joined lists.
  std::vector<std::uint64_t> list_starts(const std::string& path) const {
    std::map<const PartFile*, hsize_t> shifts;
    for (const PlacedRows& list : lists_.at(path).runs) shifts[list.part] = list.to;
    return recomputed<std::uint64_t>(
        path, [&](const PartFile& part, std::uint64_t start) { return start + shifts[&part]; });
  }

  void write_revisions(const Node& entry) const {
    const auto numbers =
        recomputed<std::uint32_t>("/entry/ledger/revision", [](const PartFile& part, std::uint32_t own) {
          return part.revisions.contains(own) ? part.revisions.at(own) : 0;
        });
    entry.open("ledger").array("revision", rows_.grid, numbers.data());
    const Bytes lines = bytes_of(parts_.revision_lines);
    entry.open("process").array("revisions", {lines.size()}, lines.data());
  }

  /// NXazint fixes the rank, so a stack does not claim to follow it.
  void add_axis_to_plots(const Node& entry) const {
    for (const std::string& name : integrations_in(model_.file)) {
      if (h5in::has_dataset(entry.id(), name + "/definition")) entry.remove(name + "/definition");
      std::vector<std::string> axes = h5in::texts_at(model_.file, "/entry/" + name + "/data", "axes");
      if (axes.empty()) continue;
      axes.insert(axes.begin(), ".");
      const Node data = entry.open(name + "/data");
      h5::check(H5Adelete(data.id(), "axes"), doing);
      data.attribute("axes", axes);
      for (std::size_t i = 2; i < axes.size(); ++i) {
        const std::string indices = axes[i] + "_indices";
        h5::check(H5Adelete(data.id(), indices.c_str()), doing);
        data.attribute(indices.c_str(), static_cast<std::int64_t>(i));
      }
    }
  }

  Node make_rows(const Node& group, const std::string& name, const std::string& path) const {
    if (path == "/entry/ledger/state") return group.array(name, rows_.grid, states().data());
    if (lists_.contains(path)) return group.array(name, rows_.grid, list_starts(path).data());
    return gather_rows(group, name, path, model_, *layouts_.at(path));
  }

  /// Derived results are left out, because they hold for one part only.
  void copy_member(const Node& group, const std::string& parent, const std::string& name) const {
    const std::string path = parent + "/" + name;
    const bool in_integration = h5in::has_dataset(model_.file, parent + "/reduction/program");
    const bool is_of_scan = (path == "/entry/scan" || path == "/entry/tomography") &&
                            !h5in::has_dataset(model_.file, path + "/reduction/program");
    if (is_of_scan || path == "/entry/images" || path == "/entry/xpcs" || path == "/entry/ledger/parts" ||
        path == "/entry/ledger/revision" || path == "/entry/process/revisions" ||
        (in_integration && name.ends_with("average")))
      return;
    H5L_info_t link{};
    h5::check(H5Lget_info(model_.file, path.c_str(), &link, H5P_DEFAULT), doing);
    if (link.type == H5L_TYPE_SOFT) {
      std::string target(link.u.val_size, '\0');
      h5::check(H5Lget_val(model_.file, path.c_str(), target.data(), target.size(), H5P_DEFAULT), doing);
      return group.link(name, target.c_str());
    }
    const h5::Handle object(H5Oopen(model_.file, path.c_str(), H5P_DEFAULT), doing);
    if (H5Iget_type(object) == H5I_GROUP) {
      const Node made(
          h5::Handle(H5Gcreate2(group.id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT), doing));
      copy_attributes(object, made.id());
      for (const std::string& member : h5in::names_in(model_.file, path)) copy_member(made, path, member);
      const std::vector<std::string> plot = h5in::texts_at(model_.file, path, "default");
      if (!plot.empty() && H5Lexists(made.id(), plot[0].c_str(), H5P_DEFAULT) <= 0)
        H5Adelete(made.id(), "default");
    } else if (layouts_.contains(path)) {
      copy_attributes(object, make_rows(group, name, path).id());
    } else {
      h5::check(H5Ocopy(model_.file, path.c_str(), group.id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT),
                doing);
    }
  }

  const PartSet& parts_;
  const PartFile& model_;
  RowLayout rows_;
  /// This has the layout of each ragged group's lists, by the path of the group's `start`.
  std::map<std::string, RowLayout> lists_;
  /// This has the layout of each dataset that is joined from all parts, by its path.
  std::map<std::string, const RowLayout*> layouts_;
};

/// Finds the lines that were done more than once. It warns of them or, to keep the `latest`, leaves the
/// former tries out.
std::vector<std::string> lines_among(const std::vector<std::string>& files, bool latest) {
  std::map<std::string, std::multimap<std::string, std::string>> tries;  // by title, and then by start time
  for (const std::string& name : files) {
    const h5::Handle file = open_result(name);
    tries[entry_text(file, "title")].emplace(entry_text(file, "start_time"), name);
  }
  std::set<std::string> former;
  for (const auto& [title, by_time] : tries) {
    if (by_time.size() == 1) continue;
    for (auto one = by_time.begin(); latest && std::next(one) != by_time.end(); ++one)
      former.insert(one->second);
    if (latest) continue;
    log_warning(
        "{} files have the series {}, and each becomes a line; if that line was done again, give --latest",
        by_time.size(), quoted_text(title));
  }
  std::vector<std::string> lines = files;
  std::erase_if(lines, [&](const std::string& name) { return former.contains(name); });
  return lines;
}

}  // namespace

std::string merge_parts(const std::vector<std::string>& parts, const std::filesystem::path& output,
                        MergeOptions options) {
  check_is_free(output);
  raise_descriptor_limit();  // All parts are open at once.
  const auto held = h5::lock();
  if (options.latest && !options.stack) throw InputError("--latest needs --stack");
  const PartSet opened(options.stack ? lines_among(parts, options.latest) : parts, output, options.mixed);
  const Merger merger(opened, options.stack);
  std::string summary;
  write_new_hdf5(output, [&](const Node& root) { summary = merger.write(root); });
  return fmt::format("{}: {}", output.string(), summary);
}

}  // namespace scatterd
