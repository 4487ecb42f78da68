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
/// complete once it has not changed between two looks and all of its image can be read.
class Watcher {
 public:
  /// Throws InputError if the folder cannot be listed.
  Watcher(WatchOptions options, Sender& sender, Progress& progress);

  /// Polls until the process is `interrupted`, then sends what is complete and ends every series.
  void run();

 private:
  struct Version {
    std::uint64_t size = 0;
    double modified = 0;  ///< Unix seconds, by the file server's clock.
    bool operator==(const Version&) const = default;
  };

  struct File {
    Version version;
    Clock::time_point since;  ///< When that version was first seen.
    bool pending = true;
    std::uint64_t listed_in = 0;  ///< The latest look that found it.
    std::uint64_t checksum = 0;   ///< Of the data that was sent.
    bool only_grew = false;       ///< Since it was sent.
  };

  struct Series {
    std::string name;
    std::uint64_t first = 0;  ///< The number of the file with id 0.
    std::vector<bool> sent;   ///< By id.
    Clock::time_point active;
  };

  std::optional<Version> version_of(const std::string& name) const;
  void list();
  void look_for_rewrites();
  bool note_change(const std::string& name, File& file);
  void look(bool last);
  std::optional<FileFrame> read_if_complete(const std::string& name, const File& file, bool last) const;
  Series& series_for(const std::string& name, const std::map<std::string, std::uint64_t>& lowest);
  void end(const Series& series);

  WatchOptions options_;
  Sender& sender_;
  Progress& progress_;
  std::uint64_t looks_ = 0;
  std::map<std::string, File> files_;
  std::string rechecked_;               ///< The last file that was looked at for a rewrite.
  std::map<std::string, Series> open_;  ///< By prefix and extension.
};

}  // namespace scatterd
