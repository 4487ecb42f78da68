#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "scatterd/frame.hpp"

namespace scatterd {

/// Writes pieces of one open file on a thread of its own, in the order given. Pieces that follow each other
/// in the file go in one call, which the page cache takes faster.
class WriteQueue {
 public:
  /// The file must stay open until the queue is destroyed, which waits for all pieces.
  explicit WriteQueue(int descriptor);

  /// Waits while the queue is full. `owner` keeps the bytes valid, and is held until they are written.
  void add(std::uint64_t offset, Bytes bytes, std::shared_ptr<const void> owner);

  /// Waits for all pieces, and gives the `errno` of the first write that failed, or 0. Nothing is written
  /// after a failure.
  int finish();

 private:
  struct Piece {
    std::uint64_t offset;
    Bytes bytes;
    std::shared_ptr<const void> owner;
  };

  void work(const std::stop_token& stopping);

  const int descriptor_;
  std::mutex mutex_;  ///< Guards what follows.
  std::condition_variable_any changed_;
  std::deque<Piece> pieces_;
  std::size_t unwritten_bytes_ = 0;
  int error_ = 0;
  std::jthread thread_;
};

}  // namespace scatterd
