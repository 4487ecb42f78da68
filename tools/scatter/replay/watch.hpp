#pragma once

#include <map>

#include "tools/scatter/replay/replay.hpp"

namespace scatterd {

struct WatchOptions {
  std::filesystem::path folder;
  bool new_only = false;  ///< Pass over the files that are there at the start.
  double poll_s = 0.2;
  /// A series ends when it has had no new file for this long, and a file that has been incomplete and
  /// unchanged for this long is sent as corrupt.
  double idle_s = 60;
};

/// Sends the single-image files that appear in a folder, as a series for each name prefix. A file is
/// complete once it has not changed between two scans and all of its image can be read.
class Watcher {
 public:
  /// Throws InputError if the folder cannot be listed.
  Watcher(WatchOptions options, Sender& sender, Progress& progress);

  /// Polls until the process is `interrupted`, then sends what is complete and ends every series.
  void run();

 private:
  struct FileVersion {
    std::uint64_t size = 0;
    double modified = 0;  ///< Unix seconds, by the file server's clock.
    bool operator==(const FileVersion&) const = default;
  };

  struct WatchedFile {
    FileVersion version;
    Clock::time_point since;  ///< When that version was first seen.
    bool pending = true;
    std::uint64_t listed_in = 0;  ///< The latest scan that found it.
    std::uint64_t checksum = 0;   ///< The checksum of the data that was sent.
    bool only_grew = false;       ///< The file has grown since it was sent.
  };

  struct WatchedSeries {
    std::string name;
    std::uint64_t first = 0;  ///< The number of the file with id 0.
    std::vector<bool> sent;   ///< Whether each id has been sent.
    Clock::time_point active;
  };

  std::optional<FileVersion> version_of(const std::string& name) const;
  void list();
  void find_rewrites();
  bool note_change(const std::string& name, WatchedFile& file);
  void scan(bool last);
  std::optional<FileFrame> read_if_complete(const std::string& name, const WatchedFile& file,
                                            bool last) const;
  WatchedSeries& series_for(const std::string& name, const std::map<std::string, std::uint64_t>& lowest);
  void end(const WatchedSeries& series);

  WatchOptions options_;
  Sender& sender_;
  Progress& progress_;
  std::uint64_t scans_ = 0;
  std::map<std::string, WatchedFile> files_;
  std::string rechecked_;                      ///< The last file that was checked for a rewrite.
  std::map<std::string, WatchedSeries> open_;  ///< The open series, by prefix and extension.
};

}  // namespace scatterd
