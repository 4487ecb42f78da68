// What the stats show.
#pragma once

#include <map>
#include <vector>

#include "profile.hpp"
#include "series.hpp"

namespace scatterd {

struct SeriesStatus {
  std::string name;
  std::optional<CloseReason> reason;  ///< Set once the series and its file are closed.
  std::uint64_t length = 0;           ///< While the series is open, this is its length so far.
  Totals totals;
  std::string first_error;
  FileStatus::State file;
  double start_time = 0;  ///< Unix seconds.
  std::string verdict;    ///< What `verdict_of` gives; empty until `reason` is set.
  std::uint64_t bad_monitors = 0;
};

/// A name that was given for the next series' file.
struct NextFile {
  std::string file;                    ///< Empty if no name was given.
  std::optional<SeriesStatus> series;  ///< The series that has taken the name, if one has.
};

/// The outcome of a reload that was accepted.
struct Reloaded {
  std::uint32_t revision = 0;  ///< 0 at the start, and one more for each reload that changed something.
  bool changed = false;
  std::vector<std::string> warnings;
};

struct DeviceStatus {
  std::string name, platform;
  std::string type;  ///< "gpu", "cpu" or "other".
  std::uint64_t memory_bytes = 0;
  std::uint64_t frames = 0;  ///< The number of frames that it has been given.
};

struct Status {
  std::string name, run;
  double uptime_s = 0;
  DeviceStatus device;
  Totals frames;
  std::uint64_t bad_messages = 0;  ///< Messages that could not be read, and named no frame.
  std::uint64_t bytes_received = 0;
  std::uint64_t series_closed = 0;
  std::vector<SeriesStatus> open_series;
  std::map<std::string, std::uint64_t> queues;  ///< The length of each queue, by its name.
  std::vector<Profile::Summary> profile;
  std::vector<DeviceStatus> devices;  ///< All devices; `device` is the first of them.
  std::string shard;
  std::uint32_t revision = 0;
  std::string reload_error;  ///< Why the latest reload was refused, if it was.
  std::uint64_t bad_monitors = 0;
  Totals replaced;  ///< The corrupt and shed frames that left `frames` when a good copy came.
  std::map<std::string, std::uint64_t> verdicts;  ///< The closed series that have each word in their verdict.
};

/// Answers from any thread, even while a part of the pipeline is stalled.
class StatusSource {
 public:
  virtual ~StatusSource() = default;
  virtual Status status() const = 0;

  /// Why the daemon cannot do its job, such as "starting"; empty if it can.
  virtual std::string trouble() const = 0;

  /// The latest series of this name. Waits up to `wait_s` for it to appear and close.
  virtual std::optional<SeriesStatus> series(const std::string& name, double wait_s) const = 0;
};

}  // namespace scatterd
