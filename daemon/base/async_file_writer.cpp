#include "daemon/base/async_file_writer.hpp"

#include "daemon/base/files.hpp"
#include "daemon/base/log.hpp"

namespace scatterd {

AsyncFileWriter::AsyncFileWriter() : thread_([this](const std::stop_token& stopping) { work(stopping); }) {}

void AsyncFileWriter::write(const std::filesystem::path& path, std::vector<std::uint8_t> content) {
  enqueue(path, std::move(content));
}

void AsyncFileWriter::remove(const std::filesystem::path& path) {
  enqueue(path, std::nullopt);
}

void AsyncFileWriter::enqueue(const std::filesystem::path& path, Content content) {
  const std::lock_guard lock(mutex_);
  pending_[path] = std::move(content);
  enqueued_.notify_one();
}

void AsyncFileWriter::work(const std::stop_token& stopping) {
  std::unique_lock lock(mutex_);
  while (enqueued_.wait(lock, stopping, [&] { return !pending_.empty(); })) {
    const auto next = pending_.extract(pending_.begin());
    lock.unlock();
    try {
      const Content& content = next.mapped();
      content ? write_file(next.key(), *content) : static_cast<void>(std::filesystem::remove(next.key()));
    } catch (const std::exception& error) {
      log_warning("a note for after a restart is lost: {}", error.what());
    }
    lock.lock();
  }
}

}  // namespace scatterd
