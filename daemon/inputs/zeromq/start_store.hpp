#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "daemon/base/async_file_writer.hpp"
#include "scatterd/config.hpp"
#include "scatterd/status.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// Keeps the start messages of unfinished series in hidden files of the output folder, since a detector sends
/// its start only once. Any thread may use it, and no call but the constructor waits for the disk.
class StartStore {
 public:
  /// Reads the starts that an earlier run of this daemon left. They go through the `parsers`, which need
  /// them to read further frames of those series.
  StartStore(const Config& config, const std::map<Protocol, std::shared_ptr<Parser>>& parsers);

  /// Stores a start, and removes it at its end. Call this before `message` is submitted: if it continues a
  /// series of the earlier run, `resume` is first called with the start of that series.
  void record(const Message& message, std::span<const Bytes> parts, Protocol protocol,
              const std::function<void(const Message&)>& resume);

  /// Stores further starts in this folder.
  void move_to(const std::filesystem::path& directory);

  /// Stores the start message `parts` again, with the `file` name that its series took from `/next_file`.
  void record_file(const std::string& series, const std::string& file, std::span<const Bytes> parts,
                   Protocol protocol);

  /// Removes the starts of series that have closed with no end message. `status_of` gives the latest of a
  /// name.
  void forget_closed(const std::function<std::optional<SeriesStatus>(const std::string&)>& status_of);

 private:
  struct OpenSeries {
    std::string series;
    std::filesystem::path path;
    std::optional<StartMessage> to_resume;  ///< From the earlier run, until the series continues.
    double recorded = unix_time();
  };

  void read_starts(const std::filesystem::path& folder, const Config& config,
                   const std::map<Protocol, std::shared_ptr<Parser>>& parsers);
  void forget(const std::string& series);

  std::filesystem::path directory_;
  std::string prefix_;
  std::size_t max_open_;
  std::mutex mutex_;
  std::deque<OpenSeries> open_;
  AsyncFileWriter file_writer_;
};

}  // namespace scatterd
