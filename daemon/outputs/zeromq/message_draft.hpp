#pragma once

#include <zmq.hpp>

#include "scatterd/sink.hpp"

namespace scatterd {

/// A message that is being put together: its header, and a part for each array that the header lists.
struct MessageDraft {
  PublishedHeader header;
  std::vector<zmq::message_t> parts;

  /// Copies the bytes.
  void add_array(PublishedArray form, Bytes bytes);

  /// Adds the frames' ids, times, monitors and the values that the header names. `chosen` are indices of
  /// `results.frames`, which must be done.
  void add_frames(const SeriesResults& results, std::span<const std::size_t> chosen);

  /// Adds a group's axes and its published columns for those frames. Flags go into the header. A fixed column
  /// is an array with a row for each frame. Ragged columns are joined, and the array `offsets` divides them.
  void add_columns(const GroupResults& group, const SeriesResults& results,
                   std::span<const std::size_t> chosen);
};

}  // namespace scatterd
