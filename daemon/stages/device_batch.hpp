#pragma once

#include "daemon/stages/decode/encoded.hpp"
#include "daemon/stages/device_data.hpp"
#include "daemon/stages/workspace.hpp"
#include "scatterd/columns.hpp"

namespace scatterd {

/// The ragged columns of one group, for the frames of a batch.
struct RaggedLists {
  /// Some items of one column, from the start of a buffer on the device or of memory on the host.
  struct Items {
    const Buffer* on_device = nullptr;
    const void* on_host = nullptr;
  };
  /// Is given the same number of items for each ragged column, in the order of the columns. They belong at
  /// the item `to` of the frames that were asked for. It queues copies from the device, and is done with the
  /// host's memory when it returns.
  using Copy = std::function<void(std::initializer_list<Items> lists, std::size_t to, std::size_t items)>;

  /// The first item of each frame, and then the end of the last. These are valid after the queue's next
  /// `wait`.
  std::span<const std::uint32_t> offsets;
  /// Calls `copy`, once or in several parts, for all items of the frames from `first` up to `last`.
  std::function<void(std::size_t first, std::size_t last, const Copy& copy)> export_items;
};

/// A column group's memory on the device, for the frames of a batch.
struct GroupOnDevice {
  const ColumnGroup* group = nullptr;
  Buffer records;
  bool has_records = false;  ///< A stage has asked for the place of a fixed column.
  RaggedLists lists;
};

GroupOnDevice& group_in(std::span<GroupOnDevice> groups, std::string_view name);

/// Gives the place of a fixed column, to write it or to read what an earlier stage has written.
ColumnPlace place_in(std::span<GroupOnDevice> groups, std::string_view group, std::string_view column);

/// A batch on its way through the stages. Each stage reads what the stages before it have set.
struct DeviceBatch {
  Workspace& workspace;
  FrameFormat format;
  const std::uint8_t* slot;  ///< Holds the encoded frames.
  std::span<const EncodedFrame> encoded;
  const PixelBuffers& pixels;
  std::span<GroupOnDevice> groups;
  ValidFrames frames;
  std::optional<PeakCuts> peak_cuts;
  /// What was recorded of each frame, valid after the queue's next `wait`. A shortcut sets this; otherwise it
  /// comes from the Decoder.
  std::span<const FrameEntry> entries;

  Queue& queue() const { return workspace.queue(); }
  std::uint32_t count() const { return to_u32(encoded.size()); }
  ColumnPlace place(std::string_view group, std::string_view column) const {
    return place_in(groups, group, column);
  }
  /// A stage calls this for each of its groups that has ragged columns.
  void set_lists(std::string_view group, RaggedLists lists) const;
};

/// Some adjacent frames of a batch, once their results are on the host.
struct HostRows {
  std::span<const FrameEntry> entries;  ///< What the device recorded of each frame.
  std::span<const GroupResults> groups;

  const GroupResults& group(std::string_view name) const;
  /// Sets a cell that is a single number, of a column whose type has the size of `T`.
  template <class T>
  static void set(const ColumnView& column, std::size_t row, T value) {
    *const_cast<T*>(column.cell<T>(row).data()) = value;
  }
};

}  // namespace scatterd
