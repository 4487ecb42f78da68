#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "daemon/base/async_file_writer.hpp"
#include "scatterd/config.hpp"

namespace scatterd {

/// Keeps the start messages of unfinished series in hidden files of the output folder, since a detector sends
/// its start only once. Any thread may use it; a disk that fails or stalls holds none up.
class StartStore {
 public:
  /// Reads what an earlier run of this daemon left, through the parsers, which thereby learn of those series
  /// too.
  StartStore(const Config& config, const std::map<Protocol, std::shared_ptr<Parser>>& parsers);

  /// To be called before `message` is taken in. If it is the first of a series of the earlier run, `resume`
  /// gets that series' start.
  void see(const Message& message, std::span<const Bytes> parts, Protocol protocol,
           const std::function<void(const Message&)>& resume);

  /// For a series that has taken another `file` than its start message, the `parts`, names.
  void keep_file(const std::string& series, const std::string& file, std::span<const Bytes> parts,
                 Protocol protocol);

 private:
  struct Kept {
    std::string series;
    std::optional<StartMessage> to_resume;
  };

  std::filesystem::path path_of(const std::string& series) const;
  void forget(const std::string& series);

  std::filesystem::path directory_;
  std::string prefix_;
  std::size_t most_;
  std::mutex mutex_;
  std::deque<Kept> kept_;
  AsyncFileWriter file_writer_;
};

}  // namespace scatterd
