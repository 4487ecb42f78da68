#include "daemon/pipeline/collector.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace scatterd {
namespace {

std::size_t bytes_in(ColumnType type, const std::vector<std::uint64_t>& shape) {
  return std::reduce(shape.begin(), shape.end(), std::uint64_t{size_of(type)}, std::multiplies());
}

template <class T>
std::vector<std::uint8_t> copy_of(const std::vector<T>& numbers) {
  const Bytes bytes = bytes_of(std::span(numbers));
  return {bytes.begin(), bytes.end()};
}

std::string prefix_of(const ColumnGroup& group) {
  return topic_text(group.topic, group.name);
}

/// Gives the four bytes that fill the cell of a frame that is not done: NaN, or 0 for whole numbers.
std::uint32_t blank_word(ColumnType type) {
  if (type == ColumnType::float32) return std::bit_cast<std::uint32_t>(NAN);
  return type == ColumnType::float64 ? 0x7FF80000 : 0;  // Twice over, this is a float64 NaN.
}

}  // namespace

/// `content` is filled up with zeros to the shape.
std::uint8_t* Collector::host_array(const std::string& name, ColumnType type,
                                    std::vector<std::uint64_t> shape, std::vector<std::uint8_t> content) {
  content.resize(bytes_in(type, shape));
  const auto kept = std::make_shared<std::vector<std::uint8_t>>(std::move(content));
  reduced_.arrays[name] = {std::string(name_of(type)), std::move(shape), kept->data(), nullptr, kept};
  return kept->data();
}

Buffer Collector::device_array(const std::string& name, ColumnType type, std::vector<std::uint64_t> shape) {
  const auto kept = std::make_shared<Buffer>();
  kept->reserve(queue_.device(), bytes_in(type, shape));
  reduced_.arrays[name] = {
      std::string(name_of(type)), std::move(shape), nullptr, kept->handle()(), kept, true};
  return *kept;
}

Collector::Collector(const BatchSpec& spec, std::size_t frames, Queue& queue)
    : spec_(spec),
      groups_(spec.plan->columns(spec.format.dtype)),
      queue_(queue),
      bad_monitor_(host_array("bad_monitor", ColumnType::flag, {frames})) {
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const ColumnGroup& group = groups_[index];
    for (const ColumnAxis& axis : group.axes)
      host_array(prefix_of(group) + axis.name, ColumnType::float64, {axis.positions->size()},
                 copy_of(*axis.positions));
    if (group.has_ragged()) lists_.push_back({index});
    for (const Column& column : group.columns) {
      if (column.ragged) continue;
      std::vector<std::uint64_t> shape = column.shape;
      shape.insert(shape.begin(), frames);
      const std::string name = prefix_of(group) + column.name;
      FixedArray& array = fixed_.emplace_back(FixedArray{index, &column, nullptr});
      if (spec.stays_on_device && !column.shape.empty()) {
        array.buffer = device_array(name, column.type, shape);
      } else {
        array.host = host_array(name, column.type, shape);
      }
    }
  }
}

void Collector::add_cells(const FixedArray& array, const BatchResults& results) {
  const ColumnGroup& group = groups_[array.group];
  const ColumnView cells = results.groups[array.group].column(array.column->name);
  const std::size_t bytes = cells.cell_bytes;
  if (array.host == nullptr) {
    const std::size_t first = results.first * cells.record_bytes + group.offset_of(*array.column);
    queue_.gather("keep_columns", results.kept[array.group].records,
                  {first, bytes, results.frames.size(), cells.record_bytes}, array.buffer, row_ * bytes);
  }
  for (const ReducedFrame& frame : results.frames) {
    const std::size_t offset = (row_ + frame.row) * bytes;
    const bool done = frame.state == FrameState::done;
    if (array.host == nullptr) {
      if (!done) queue_.clear(array.buffer, offset, bytes, blank_word(array.column->type));
    } else if (done) {
      copy_bytes(cells.bytes(frame.row), array.host + offset);
    } else {
      std::fill_n(reinterpret_cast<std::uint32_t*>(array.host + offset), bytes / 4,
                  blank_word(array.column->type));
    }
  }
}

void Collector::add_items(Lists& lists, const BatchResults& results) const {
  const GroupResults& group = results.groups[lists.group];
  const std::uint64_t before = lists.offsets.back();
  for (std::size_t row = 1; row <= results.frames.size(); ++row)
    lists.offsets.push_back(before + group.offsets[row]);
  if (spec_.stays_on_device) return lists.on_device.push_back(results.kept[lists.group].lists);
  for (const Column& column : groups_[lists.group].columns) {
    if (!column.ragged) continue;
    const ColumnView items = group.column(column.name);
    std::vector<std::uint8_t>& all = lists.on_host[&column];
    all.insert(all.end(), items.data, items.data + (lists.offsets.back() - before) * items.cell_bytes);
  }
}

void Collector::add(const BatchResults& results) {
  for (const FixedArray& array : fixed_) add_cells(array, results);
  for (Lists& lists : lists_) add_items(lists, results);
  if (spec_.stays_on_device) queue_.wait();
  for (const ReducedFrame& frame : results.frames) {
    bad_monitor_[row_] = frame.bad_monitor ? 1 : 0;
    if (frame.state != FrameState::done) reduced_.errors[row_] = frame.frame.error;
    ++row_;
  }
}

void Collector::finish_lists(Lists& lists) {
  const ColumnGroup& group = groups_[lists.group];
  host_array(prefix_of(group) + "offsets", ColumnType::uint64, {lists.offsets.size()},
             copy_of(lists.offsets));
  std::size_t index = 0;
  for (const Column& column : group.columns) {
    if (!column.ragged) continue;
    const std::string name = prefix_of(group) + column.name;
    if (!spec_.stays_on_device) {
      host_array(name, column.type, {lists.offsets.back()}, std::move(lists.on_host[&column]));
      continue;
    }
    const Buffer whole = device_array(name, column.type, {lists.offsets.back()});
    std::size_t offset = 0;
    for (const std::vector<Buffer>& parts : lists.on_device) {
      queue_.gather("keep_lists", parts[index], {0, parts[index].bytes()}, whole, offset);
      offset += parts[index].bytes();
    }
    ++index;
  }
  queue_.wait();
}

Reduced Collector::finish() {
  for (Lists& lists : lists_) finish_lists(lists);
  return std::move(reduced_);
}

}  // namespace scatterd
