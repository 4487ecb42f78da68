#pragma once

#include <condition_variable>
#include <filesystem>
#include <map>
#include <optional>
#include <thread>
#include <vector>

namespace scatterd {

/// Writes and removes small files on a thread of its own, so that no caller waits for the disk. A request
/// replaces any that still waits for the same path. Failures are only logged.
class AsyncFileWriter {
 public:
  AsyncFileWriter();

  void write(const std::filesystem::path& path, std::vector<std::uint8_t> content);
  void remove(const std::filesystem::path& path);

 private:
  using Content = std::optional<std::vector<std::uint8_t>>;  ///< Nothing means: remove the file.

  void enqueue(const std::filesystem::path& path, Content content);
  void work(const std::stop_token& stopping);

  std::mutex mutex_;
  std::condition_variable_any enqueued_;
  std::map<std::filesystem::path, Content> pending_;
  std::jthread thread_;  ///< Carries out all pending requests before it ends.
};

}  // namespace scatterd
