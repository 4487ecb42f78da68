#pragma once

#include "daemon/outputs/nexus/nexus_entry.hpp"
#include "daemon/outputs/nexus/recover.hpp"

namespace scatterd {

/// The file of one series, from choosing its name to closing it. It keeps `Series::file` up to date, and
/// never throws: the first failure is recorded there and in the log, and ends the writing of this file.
class SeriesFile {
 public:
  SeriesFile(std::shared_ptr<const Series> series, const Config& config, std::filesystem::path directory,
             PageBudget& budget);
  SeriesFile(const SeriesFile&) = delete;
  SeriesFile& operator=(const SeriesFile&) = delete;
  ~SeriesFile();  ///< The file is reported as closed here, not in `close`.

  void put(const SeriesResults& results);
  void put(const DerivedResult& derived);
  void flush_if_due();
  void close(const SeriesEnd& end);  ///< No other call may follow.

 private:
  template <class Action>
  void attempt(Action action);
  template <class Results>
  void put_any(const Results& results, bool lays_out);
  void create(const Config& config, PageBudget& budget);
  void check_still_there() const;
  void drop_dead_room(std::uint64_t dead_bytes) const;
  void apply(const Announcement& late);
  std::optional<std::filesystem::path> path_for(const std::string& requested) const;

  std::shared_ptr<const Series> series_;
  std::filesystem::path directory_;
  std::string shard_;
  FileStatus::State status_{FileStatus::Stage::open};
  std::optional<OpenFileMarker> open_marker_;
  h5::Handle file_;
  std::unique_ptr<NexusEntry> entry_;
};

}  // namespace scatterd
