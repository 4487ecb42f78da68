#include "scatterd/columns.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>

#include "daemon/base/numbers.hpp"
#include "scatterd/config.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

std::size_t size_of(ColumnType type) {
  constexpr std::array<std::size_t, 5> sizes{1, 4, 8, 4, 8};
  return sizes.at(static_cast<std::size_t>(type));
}

std::string_view name_of(ColumnType type) {
  constexpr std::array<std::string_view, 5> names{"bool", "uint32", "uint64", "float32", "float64"};
  return names.at(static_cast<std::size_t>(type));
}

std::size_t Column::cell_bytes() const {
  return std::reduce(shape.begin(), shape.end(), std::uint64_t{size_of(type)}, std::multiplies());
}

const Column* ColumnGroup::find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &Column::name);
  return found == columns.end() ? nullptr : &*found;
}

bool ColumnGroup::has_ragged() const {
  return std::ranges::any_of(columns, &Column::ragged);
}

// Each cell is aligned for its type, in every record.
std::size_t ColumnGroup::record_bytes() const {
  std::size_t bytes = 0, alignment = 1;
  for (const Column& column : columns) {
    if (column.ragged) continue;
    bytes = round_up(bytes, size_of(column.type)) + column.cell_bytes();
    alignment = std::max(alignment, size_of(column.type));
  }
  return round_up(bytes, alignment);
}

std::size_t ColumnGroup::offset_of(const Column& column) const {
  std::size_t bytes = 0;
  for (const Column& before : std::span(columns.data(), &column)) {
    if (!before.ragged) bytes = round_up(bytes, size_of(before.type)) + before.cell_bytes();
  }
  return round_up(bytes, size_of(column.type));
}

std::size_t ColumnGroup::item_bytes() const {
  std::size_t bytes = 0;
  for (const Column& column : columns) bytes += column.ragged ? column.cell_bytes() : 0;
  return bytes;
}

double ColumnView::number(std::size_t row, std::size_t index) const {
  switch (column->type) {
    case ColumnType::flag:
      return cell<std::uint8_t>(row)[index];
    case ColumnType::uint32:
      return cell<std::uint32_t>(row)[index];
    case ColumnType::uint64:
      return static_cast<double>(cell<std::uint64_t>(row)[index]);
    case ColumnType::float32:
      return cell<float>(row)[index];
    case ColumnType::float64:
      break;
  }
  return cell<double>(row)[index];
}

ColumnView GroupResults::column(std::string_view name) const {
  const Column* found = group->find(name);
  if (found == nullptr) throw std::out_of_range(group->name + " has no column " + std::string(name));
  if (!found->ragged) {
    return {found, records == nullptr ? nullptr : records + group->offset_of(*found), found->cell_bytes(),
            group->record_bytes()};
  }
  const auto list = std::ranges::count_if(group->columns.data(), found, &Column::ragged);
  return {found, lists.at(list), found->cell_bytes(), 0, offsets};
}

const GroupResults* SeriesResults::find(std::string_view group) const {
  const auto found =
      std::ranges::find_if(groups, [&](const GroupResults& one) { return one.group->name == group; });
  return found == groups.end() ? nullptr : &*found;
}

ColumnView SeriesResults::column(std::string_view group, std::string_view name) const {
  const GroupResults* found = find(group);
  if (found == nullptr) throw std::out_of_range("there is no column group " + std::string(group));
  return found->column(name);
}

std::vector<double> SeriesResults::values(std::string_view name) const {
  std::vector<double> all(frames.size());
  const auto each_frame = [&](auto value_of) {
    std::ranges::transform(frames, all.begin(), value_of);
    return std::move(all);
  };
  if (name == "time") return each_frame([](const ReducedFrame& one) { return one.frame.time; });
  if (name == "monitor") return each_frame([](const ReducedFrame& one) { return one.frame.monitor; });
  if (const GroupResults* computed = find(values_group); computed != nullptr && computed->group->find(name)) {
    return each_frame([view = computed->column(name)](const ReducedFrame& one) {
      return one.state == FrameState::done ? view.number(one.row) : no_value;
    });
  }
  const std::vector<std::string>& named = series->config->values;
  auto index = static_cast<std::size_t>(std::ranges::find(named, name) - named.begin());
  if (index == named.size()) {
    // Until a frame is done, another thread may be setting the further names.
    const std::span<const std::string> further =
        description ? series->further_values : std::span<const std::string>();
    const auto found = std::ranges::find(further, name);
    index = found == further.end() ? SIZE_MAX : index + (found - further.begin());
  }
  return each_frame([&](const ReducedFrame& one) {
    return index < one.frame.values.size() ? one.frame.values[index] : no_value;
  });
}

}  // namespace scatterd
