#include "daemon/base/write_queue.hpp"

#include <sys/uio.h>

#include <cerrno>
#include <vector>

#include "daemon/base/numbers.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_queued_bytes = 8 * mebibyte;
constexpr std::size_t most_pieces_in_call = 16;

/// Gives the `errno` of a failure, or 0.
int write_all(int descriptor, std::uint64_t offset, std::span<iovec> parts) {
  while (!parts.empty()) {
    const ssize_t written =
        pwritev(descriptor, parts.data(), static_cast<int>(parts.size()), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return written < 0 ? errno : EIO;
    auto rest = static_cast<std::size_t>(written);
    offset += rest;
    for (; !parts.empty() && rest >= parts[0].iov_len; parts = parts.subspan(1)) rest -= parts[0].iov_len;
    if (rest > 0) parts[0] = {static_cast<std::uint8_t*>(parts[0].iov_base) + rest, parts[0].iov_len - rest};
  }
  return 0;
}

}  // namespace

WriteQueue::WriteQueue(int descriptor)
    : descriptor_(descriptor), thread_([this](const std::stop_token& stopping) { work(stopping); }) {}

void WriteQueue::add(std::uint64_t offset, Bytes bytes, std::shared_ptr<const void> owner) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unwritten_bytes_ < most_queued_bytes; });
  pieces_.push_back({offset, bytes, std::move(owner)});
  unwritten_bytes_ += bytes.size();
  changed_.notify_all();
}

int WriteQueue::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unwritten_bytes_ == 0; });
  return error_;
}

void WriteQueue::work(const std::stop_token& stopping) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stopping, [&] { return !pieces_.empty(); })) {
    const std::uint64_t offset = pieces_.front().offset;
    std::vector<std::shared_ptr<const void>> owners;
    std::vector<iovec> parts;
    std::size_t bytes = 0;
    while (!pieces_.empty() && pieces_.front().offset == offset + bytes &&
           parts.size() < most_pieces_in_call) {
      Piece& piece = pieces_.front();
      parts.push_back({const_cast<std::uint8_t*>(piece.bytes.data()), piece.bytes.size()});
      bytes += piece.bytes.size();
      owners.push_back(std::move(piece.owner));
      pieces_.pop_front();
    }
    int error = error_;
    lock.unlock();
    if (error == 0) error = write_all(descriptor_, offset, parts);
    owners.clear();
    lock.lock();
    error_ = error;
    unwritten_bytes_ -= bytes;
    changed_.notify_all();
  }
}

}  // namespace scatterd
