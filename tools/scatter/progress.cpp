#include "tools/scatter/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "daemon/base/log.hpp"

namespace scatterd {
namespace {

constexpr double terminal_period_s = 0.2;
constexpr double log_period_s = 5;
constexpr int listed_ranges = 20;
constexpr const char* clear_line = "\033[K";

}  // namespace

ProgressLine::ProgressLine() : at_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (at_terminal_) std::fputs(clear_line, stderr);
}

bool ProgressLine::is_due() const {
  return seconds_since(shown_) >= (at_terminal_ ? terminal_period_s : log_period_s);
}

void ProgressLine::show(const std::string& line) {
  shown_ = Clock::now();
  if (at_terminal_) {
    fmt::print(stderr, "{}{}\r", line, clear_line);
  } else {
    log_info("{}", line);
  }
}

void ProgressLine::show_share(std::string_view work, double share) {
  if (!is_due() || !(share > 0)) return;
  show(fmt::format("{}: {:.0f}%, {:.0f} s left", work, 100 * share,
                   seconds_since(started_) * (1 - share) / share));
}

Progress::Progress(std::string verb, std::optional<std::uint64_t> expected)
    : verb_(std::move(verb)), expected_(expected) {}

void Progress::add(const Frame& frame, std::size_t bytes) {
  if (!frame.error.empty()) log_error("frame {} is corrupt: {}", frame.id, frame.error);
  count(frame, bytes);
}

void Progress::count(const Frame& frame, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (frames_++ == 0) started_ = Clock::now();
  bytes_ += bytes;
  if (!frame.error.empty()) ++corrupt_;
  if (expected_) {
    if (frame.id >= seen_.size()) seen_.resize(frame.id + 1);
    seen_[frame.id] = true;
  }
  if (frames_ > 1 && line_.is_due()) show();
}

void Progress::show() {
  const double rate = static_cast<double>(frames_) / seconds_since(started_);
  const std::string of_all = expected_ ? fmt::format(" of {}", *expected_) : "";
  std::string line = fmt::format("{} {}{} frames, {:.0f} a second", verb_, frames_, of_all, rate);
  if (expected_) line += fmt::format(", {:.0f} s left", static_cast<double>(*expected_ - frames_) / rate);
  line_.show(line);
}

std::uint64_t Progress::corrupt() const {
  const std::lock_guard lock(mutex_);
  return corrupt_;
}

std::string Progress::summary() const {
  const std::lock_guard lock(mutex_);
  if (frames_ == 0) return verb_ + " no frames";
  const double seconds = seconds_since(started_);
  const double megabytes = static_cast<double>(bytes_) / 1e6;
  return fmt::format("{} {} frame{} ({:.1f} MB) in {:.2f} s: {:.0f} frames/s, {:.1f} MB/s", verb_, frames_,
                     frames_ == 1 ? "" : "s", megabytes, seconds, static_cast<double>(frames_) / seconds,
                     megabytes / seconds);
}

std::string Progress::missing_rows(std::uint64_t length) const {
  const std::lock_guard lock(mutex_);
  const auto next = [&](std::uint64_t id, bool seen) -> std::uint64_t {
    while (id < seen_.size() && seen_[id] != seen) ++id;
    return id >= seen_.size() && seen ? length : id;
  };
  std::string list;
  int ranges = 0;
  for (std::uint64_t first = next(0, false); first < length;) {
    if (++ranges > listed_ranges) return list + " and more";
    const std::uint64_t end = next(first, true);
    list += fmt::format("{}{}", list.empty() ? "" : ", ", first);
    if (end - first > 1) list += fmt::format("-{}", end - 1);
    first = next(end, false);
  }
  return list;
}

}  // namespace scatterd
