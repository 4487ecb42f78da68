// Named columns: the one form in which each frame's results reach the outputs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frame.hpp"
#include "published.hpp"

namespace scatterd {

/// A flag takes one byte, which is 0 or 1.
enum class ColumnType : std::uint8_t { flag, uint32, uint64, float32, float64 };

std::size_t size_of(ColumnType type);
/// Gives numpy's name for the type.
std::string_view name_of(ColumnType type);

/// A result that every frame has. What one frame has of it is that frame's *cell*.
struct Column {
  std::string name;
  ColumnType type = ColumnType::float32;
  /// The shape of a cell. It is empty for a single number, for a flag, and for a ragged column.
  std::vector<std::uint64_t> shape;
  /// A ragged cell is a list of any length. Within a group, a frame's ragged cells all have one length.
  bool ragged = false;
  std::string units, long_name;
  /// The name of its dataset in a result file, if that is not `name`.
  std::string stored_name;
  /// When a frame's monitor comes late, its cell is multiplied by this power of the monitor.
  int monitor_power = 0;
  bool written = true, published = true;

  /// Gives the size of a fixed cell, or of one item of a ragged cell.
  std::size_t cell_bytes() const;
  const std::string& name_in_file() const { return stored_name.empty() ? name : stored_name; }
};

/// The positions along one dimension of a group's cells. They are the same for all frames.
struct ColumnAxis {
  std::string name, units;
  std::shared_ptr<const std::vector<double>> positions;
};

/// The group that holds the values which stages compute.
inline constexpr std::string_view values_group = "values";

/// Columns that are stored and published together. In memory, the fixed cells of one frame follow each other
/// in the order of the columns, and form that frame's *record*.
struct ColumnGroup {
  std::string name;
  std::vector<Column> columns;
  std::vector<ColumnAxis> axes;
  Topic topic = Topic::columns;
  /// Its place below /entry in a result file, if that is not `name`.
  std::string path;
  /// The outputs take the frames whose id is a multiple of these. With 0 they take none.
  std::uint64_t write_every = 1, publish_every = 1;
  /// The float32 column, if there is one, that counts the pixels behind each number of a cell. A late monitor
  /// does not change a number whose count is 0.
  std::string count_column;

  const Column* find(std::string_view column) const;
  bool has_ragged() const;
  std::size_t record_bytes() const;
  /// Gives the place of a fixed column's cell within a record.
  std::size_t offset_of(const Column& column) const;
  /// Gives the size of one item of all ragged columns together.
  std::size_t item_bytes() const;
};

/// The cells of one column for some frames. A ReducedFrame's `row` says which cell is its own.
struct ColumnView {
  const Column* column = nullptr;
  const std::uint8_t* data = nullptr;
  std::size_t cell_bytes = 0, record_bytes = 0;
  /// For a ragged column, the first item of each row, and then the end of the last row.
  const std::uint64_t* offsets = nullptr;

  Bytes bytes(std::size_t row) const {
    if (offsets == nullptr) return {data + row * record_bytes, cell_bytes};
    return {data + offsets[row] * cell_bytes, (offsets[row + 1] - offsets[row]) * cell_bytes};
  }
  /// `T` must have the size of the column's type.
  template <class T>
  std::span<const T> cell(std::size_t row) const {
    const Bytes all = bytes(row);
    return {reinterpret_cast<const T*>(all.data()), all.size() / sizeof(T)};
  }
  /// Gives one number of a cell, whatever the column's type.
  double number(std::size_t row, std::size_t index = 0) const;
};

/// The memory of one group's columns for some frames.
struct GroupResults {
  const ColumnGroup* group = nullptr;
  const std::uint8_t* records = nullptr;
  const std::uint64_t* offsets = nullptr;  ///< As in ColumnView; null if no column is ragged.
  std::vector<const std::uint8_t*> lists;  ///< The items of each ragged column, in the order of the columns.

  /// Throws std::out_of_range if the group has no such column.
  ColumnView column(std::string_view name) const;
};

}  // namespace scatterd
