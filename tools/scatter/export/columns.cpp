#include "tools/scatter/export/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/base/files.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/export/row_reader.hpp"
#include "tools/scatter/progress.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

/// Turns one column group into lines of CSV. A frame has a line for each item of its longest cell. A cell
/// that is a single number is repeated on each of these lines.
class GroupTable {
 public:
  GroupTable(hid_t file, const StoredGroup& group, bool stacked) {
    for (const std::string& name : group.fixed) {
      const RowReader& column = fixed_.emplace_back(file, group.path_of(name), stacked);
      if (!column.row_shape().empty()) fixed_items_ = std::max(fixed_items_, column.row_size());
    }
    for (const std::string& name : group.ragged) ragged_.emplace_back(file, group.path_of(name), false);
    if (ragged_.empty()) {
      find_axes(file, group);
    } else {
      start_.emplace(file, group.path_of("start"), stacked);
      length_.emplace(file, group.path_of("length"), stacked);
    }
    has_item_index_ = axes_.empty() && (fixed_items_ > 0 || !ragged_.empty());
    if (has_item_index_) header_ += ",item";
    for (const std::string& name : group.fixed) header_ += ',' + csv_cell(name);
    for (const std::string& name : group.ragged) header_ += ',' + csv_cell(name);
  }

  /// Gives the headings, each after a comma.
  const std::string& header() const { return header_; }

  /// A frame that `write.every` left out has nothing but NaN.
  bool has_numbers(hsize_t line, hsize_t frame) {
    return !ragged_.empty() || std::ranges::any_of(fixed_, [&](RowReader& column) {
      return std::ranges::any_of(column.row(line, frame), [](long double x) { return !std::isnan(x); });
    });
  }

  /// Writes at least one line, and starts each with `prefix`.
  void write_frame(NewTextFile& out, const std::string& prefix, hsize_t line, hsize_t frame) {
    const hsize_t start = start_ ? start_->whole_number(line, frame) : 0;
    const hsize_t length = length_ ? length_->whole_number(line, frame) : 0;
    const hsize_t items = std::max(fixed_items_, length);
    for (hsize_t item = 0; item < std::max<hsize_t>(items, 1); ++item) {
      std::string text = prefix;
      if (has_item_index_) text += item < items ? fmt::format(",{}", item) : ",";
      hsize_t stride = items;
      for (const std::vector<std::string>& positions : axes_) {
        stride /= positions.size();
        text += positions[item / stride % positions.size()];
      }
      for (RowReader& column : fixed_) {
        const hsize_t index = column.row_shape().empty() ? 0 : item;
        text += ',';
        if (index < column.row_size()) text += column.text(column.row(line, frame)[index]);
      }
      for (RowReader& column : ragged_) {
        text += ',';
        if (item < length) text += column.text(column.row(0, start + item)[0]);
      }
      out.write_line(text);
    }
  }

 private:
  /// Axes are used only if all arrays have one shape, and each dimension's axis is certain: the group's
  /// attribute `axes` names it, or no other axis has its length.
  void find_axes(hid_t file, const StoredGroup& group) {
    std::vector<hsize_t> shape;
    for (const RowReader& column : fixed_) {
      if (shape.empty()) shape = column.row_shape();
      if (!column.row_shape().empty() && column.row_shape() != shape) return;
    }
    std::vector<std::string> ordered = h5in::texts_at(file, "/entry/" + group.path, "axes");
    std::erase(ordered, ".");
    std::vector<std::string> names;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      std::vector<std::string> fitting =
          ordered.size() == shape.size() ? std::vector{ordered[i]} : group.axes;
      std::erase_if(fitting, [&](const std::string& axis) {
        return h5in::sizes_of(h5in::open_dataset(file, group.path_of(axis))) != h5in::Sizes{shape[i]};
      });
      if (fitting.size() != 1 || shape[i] == 0) return;
      names.push_back(fitting[0]);
    }
    for (const std::string& name : names) {
      header_ += ',' + csv_cell(name.substr(0, name.rfind("_axis")));
      std::vector<std::string>& positions = axes_.emplace_back();
      for (const double position : entry_numbers<double>(file, group.path + "/" + name))
        positions.push_back(fmt::format(",{}", position));
    }
  }

  std::vector<RowReader> fixed_, ragged_;
  std::optional<RowReader> start_, length_;
  /// These are the positions along each dimension, as text after a comma.
  std::vector<std::vector<std::string>> axes_;
  hsize_t fixed_items_ = 0;
  bool has_item_index_ = false;
  std::string header_;
};

std::vector<StoredGroup> chosen_groups(hid_t file, const std::vector<std::string>& wanted) {
  std::vector<StoredGroup> groups = column_groups_in(file);
  std::erase_if(groups, [](const StoredGroup& group) { return group.fixed.empty() && group.ragged.empty(); });
  std::vector<std::string> names;
  std::ranges::transform(groups, std::back_inserter(names), &StoredGroup::name);
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) == 0)
      throw InputError("the file has no column group {}; it has {}", quoted_text(name),
                       fmt::join(names, ", "));
  }
  std::erase_if(groups, [&](const StoredGroup& group) {
    return !wanted.empty() && std::ranges::count(wanted, group.name) == 0;
  });
  return groups;
}

}  // namespace

std::string export_columns(const fs::path& result, const ColumnExport& options,
                           const TextExportOptions& common) {
  const auto held = h5::lock();
  const h5::Handle file = open_result(result);
  const h5in::Sizes grid = h5in::sizes_of(h5in::open_dataset(file, "/entry/ledger/state"));
  const bool stacked = grid.size() == 2;
  RowReader states(file, "/entry/ledger/state", stacked);
  const std::vector<std::uint64_t> lines = common.chosen_lines(grid);
  std::uint64_t frames = 0;
  common.each_frame(states.rows(), [&](std::uint64_t) { frames += lines.size(); });
  if (frames == 0) throw InputError("no frame is chosen; the series has {} rows", states.rows());
  common.warn_of_frames_past(states.rows());

  const std::vector<StoredGroup> groups = chosen_groups(file, options.groups);
  const auto path_for = [&](const StoredGroup& group) {
    return fs::path(options.folder) /
           fmt::format("{}_{}.csv", common.stem_for(result), safe_stem(group.name));
  };
  for (const StoredGroup& group : groups) check_is_free(path_for(group));
  for (const StoredGroup& group : groups) {
    // The table of values has every chosen frame and its state. The others have only frames that are done.
    const bool is_values = group.path == "values";
    GroupTable table(file, group, stacked);
    NewTextFile out(path_for(group));
    out.write_line(
        fmt::format("{}frame{}{}", stacked ? "line," : "", is_values ? ",state" : "", table.header()));
    ProgressLine progress;
    const std::string work = "the table of " + quoted_text(group.name);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const hsize_t line = lines[i];
      common.each_frame(states.rows(), [&](std::uint64_t frame) {
        progress.show_share(work, i * states.rows() + frame, lines.size() * states.rows());
        const hsize_t state = states.whole_number(line, frame);
        const std::string id = stacked ? fmt::format("{},{}", line, frame) : fmt::to_string(frame);
        if (is_values) {
          table.write_frame(out, fmt::format("{},{}", id, state_names.at(state)), line, frame);
        } else if (static_cast<FrameState>(state) == FrameState::done && table.has_numbers(line, frame)) {
          table.write_frame(out, id, line, frame);
        }
      });
    }
    out.finish();
  }
  return fmt::format("exported {} column groups for {} frames", groups.size(), frames);
}

}  // namespace scatterd
