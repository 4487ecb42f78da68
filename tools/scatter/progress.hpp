#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "scatterd/messages.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// Shows how far some work has come on standard error: on one line at a terminal, else as a log line now and
/// then.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  bool is_due() const;
  void show(const std::string& line);

  /// If a line is due, this shows the `share` of the `work` that is done, and the time that is left.
  void show_share(std::string_view work, double share);
  void show_share(std::string_view work, std::uint64_t done, std::uint64_t all) {
    show_share(work, static_cast<double>(done) / static_cast<double>(all));
  }

 private:
  bool at_terminal_;
  Clock::time_point started_ = Clock::now(), shown_ = started_;
};

/// Counts the frames of a run that a user waits for, and shows its progress. Any thread may add to it.
class Progress {
 public:
  /// `verb` starts each line, such as "sent". `expected` is the number of frames, if it is known.
  Progress(std::string verb, std::optional<std::uint64_t> expected);

  /// Counts a frame, and logs its error if it is corrupt.
  void add(const Frame& frame, std::size_t bytes);
  /// Only counts it, for a caller whose ledger logs the errors.
  void count(const Frame& frame, std::size_t bytes);

  std::uint64_t corrupt() const;

  /// Returns a line such as "sent 32 frames (143.0 MB) in 0.41 s: 78 frames/s, 348.8 MB/s", timed from the
  /// first frame.
  std::string summary() const;

  /// Lists the ids below `length` that were not added, such as "3, 7-9". A long list is cut short. It needs
  /// `expected` to have been given.
  std::string missing_rows(std::uint64_t length) const;

 private:
  void show();

  std::string verb_;
  std::optional<std::uint64_t> expected_;
  ProgressLine line_;
  mutable std::mutex mutex_;
  std::uint64_t frames_ = 0, corrupt_ = 0, bytes_ = 0;
  std::vector<bool> seen_;  ///< By id; kept only if `expected_` is known.
  Clock::time_point started_;
};

}  // namespace scatterd
