#pragma once

#include <algorithm>
#include <atomic>

#include "daemon/base/parallel.hpp"
#include "daemon/inputs/source.hpp"
#include "daemon/pipeline/format_vote.hpp"
#include "tools/scatter/files/file_series.hpp"
#include "tools/scatter/progress.hpp"
#include "tools/scatter/reduce/rank.hpp"
#include "tools/scatter/reduce/value_table.hpp"

namespace scatterd {

/// Submits one rank's share of the files' frames as a series, reading them on several threads straight into
/// pinned memory. A stop ends the series after the last frame that was read.
class FileSource final : public Source {
 public:
  /// `files` must outlive the source. Frames that differ from a `usual` format are corrupt.
  FileSource(const FileSeries& files, StartMessage start, std::optional<ValueTable> values, Rank rank,
             std::optional<FrameFormat> usual)
      : files_(files),
        start_(std::move(start)),
        values_(std::move(values)),
        usual_(usual),
        first_(files.size() * rank.index / rank.count),
        end_(files.size() * (rank.index + 1) / rank.count),
        progress_("read", end_ - first_) {}

  void run(Intake& intake, std::stop_token stop) override {
    constexpr std::size_t max_readers = 12;  // This many fill the bus to a GPU from the page cache.
    intake.submit(start_);
    std::atomic<std::uint64_t> next = first_;
    std::vector<std::uint64_t> reached(std::min(usable_cores(), max_readers));
    parallel_for(reached.size(), [&](std::size_t reader) {
      while (!stop.stop_requested()) {
        const std::uint64_t index = next++;
        if (index >= end_) return;
        std::optional<FileFrame> found = files_.frame(index);
        if (!found) continue;
        if (Frame& frame = found->frame; usual_ && frame.error.empty() && !are_alike(frame.format, *usual_))
          frame.error = why_odd(frame.format, *usual_);
        if (values_) values_->fill(found->frame);
        intake.submit(start_.series, found->frame, found->data.size(),
                      [&](std::span<std::uint8_t> place) { found->data.read_into(place); });
        progress_.count(found->frame, found->data.size());
        reached[reader] = found->frame.id + 1;
      }
    });
    length_ = next >= end_ ? files_.length() : std::ranges::max(reached);
    intake.submit(EndMessage{start_.series, length_});
  }

  /// Returns the length that the series ended with, which is less than the files' if it was stopped.
  std::uint64_t length() const { return length_; }
  const Progress& progress() const { return progress_; }

 private:
  const FileSeries& files_;
  StartMessage start_;
  std::optional<ValueTable> values_;
  std::optional<FrameFormat> usual_;
  std::uint64_t first_, end_;  ///< The share, as indices of `files_`.
  std::uint64_t length_ = 0;
  Progress progress_;
};

}  // namespace scatterd
