#pragma once

#include <condition_variable>
#include <filesystem>
#include <map>
#include <optional>
#include <thread>
#include <vector>

namespace scatterd {

/// Writes and removes small files on a thread of its own, so that no caller waits for the disk. Only the
/// latest wish for a path counts, and a failure is only logged.
class AsyncFileWriter {
 public:
  AsyncFileWriter();

  void write(const std::filesystem::path& path, std::vector<std::uint8_t> content);
  void remove(const std::filesystem::path& path);

 private:
  using Content = std::optional<std::vector<std::uint8_t>>;

  void wish(const std::filesystem::path& path, Content content);
  void work(const std::stop_token& stopping);

  std::mutex mutex_;
  std::condition_variable_any wished_;
  std::map<std::filesystem::path, Content> wishes_;
  std::jthread thread_;  ///< Fulfils all wishes before it ends.
};

}  // namespace scatterd
