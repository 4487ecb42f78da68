#pragma once

#include <deque>
#include <filesystem>

#include "scatterd/series.hpp"

namespace scatterd {

/// A series that the page can recall.
struct ListedSeries {
  std::string key;  ///< It tells the series from all others, also from those of another run.
  std::string name, sample;
  double start_time = 0;                 ///< Unix seconds, or 0 if only the file knows.
  std::optional<std::uint64_t> frames;   ///< The length that it announced.
  std::filesystem::path file;            ///< Empty if it has none.
  std::shared_ptr<const Config> config;  ///< Null if it is known only from its file.
};

/// Gives the sample's name from a series' `meta`, or an empty text if that names none.
std::string sample_in(const std::string& meta);

/// The latest series of a daemon, or the files of `scatter view`. Any thread may use it.
class SeriesList {
 public:
  void add(ListedSeries listed);

  void opened(const std::shared_ptr<const Series>& series);
  void closed(const Series& series, const SeriesEnd& end);
  /// Takes note of files that were made or renamed, and lets go of the series whose files are closed.
  void look_at_files();

  /// Gives the series in the order in which they opened.
  std::vector<ListedSeries> all() const;
  std::optional<ListedSeries> find(const std::string& key) const;
  /// Rises with every change of the list.
  std::uint64_t version() const { return version_; }

  static std::string key_of(const Series& series);

 private:
  struct Entry {
    ListedSeries listed;
    std::shared_ptr<const Series> series;  ///< It is kept until its file has its last name.
    bool has_closed = false;
  };

  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
  std::atomic<std::uint64_t> version_ = 0;
};

}  // namespace scatterd
