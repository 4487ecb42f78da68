#include "daemon/base/log.hpp"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>

#include "daemon/base/utf8.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

constexpr double burst_lines = 50;
constexpr double lines_per_second = 2;
constexpr std::size_t problems_kept = 100;

struct RateLimit {
  double lines = burst_lines;
  Clock::time_point updated = Clock::now();
  std::uint64_t left_out = 0;
};

struct Log {
  std::mutex mutex;
  spdlog::logger logger{"scatterd", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  bool journal = false;
  std::map<std::string, RateLimit, std::less<>> limits;
  std::deque<LoggedProblem> problems;
};

Log& the_log() {
  static Log log;
  return log;
}

/// systemd puts the journal's device and inode in JOURNAL_STREAM. They are compared with standard error,
/// since a child process may inherit the variable but have its output redirected.
bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status {};
  return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

/// Text from outside must neither pass for a line of the log nor steer a terminal. So further lines are
/// indented.
std::string harmless(std::string_view text) {
  constexpr std::size_t longest = 16384;
  std::string shown;
  for (const char c : cut_short(text, longest)) {
    const auto code = static_cast<unsigned char>(c);
    if (c == '\n') {
      shown += "\n    ";
    } else if ((code < ' ' && c != '\t') || code == 0x7F) {
      shown += fmt::format("\\x{:02x}", code);
    } else {
      shown += c;
    }
  }
  return shown;
}

}  // namespace

void start_logging() {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  log.journal = stderr_is_journal();
  log.logger.set_pattern(log.journal ? "%v" : "%Y-%m-%d %H:%M:%S.%e %l: %v");
}

void log_line(Severity severity, std::string_view kind, const std::string& text) {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  RateLimit& limit = log.limits[std::string(kind)];
  limit.lines = std::min(burst_lines, limit.lines + lines_per_second * seconds_since(limit.updated));
  limit.updated = Clock::now();
  if (limit.lines < 1) {
    ++limit.left_out;
    return;
  }
  limit.lines -= 1;
  const std::uint64_t left_out = std::exchange(limit.left_out, 0);
  const std::string line =
      harmless(text) + (left_out == 0 ? "" : fmt::format(" ({} like it left out)", left_out));

  constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  constexpr std::array priorities{"<6>", "<4>", "<3>"};
  const auto index = static_cast<std::size_t>(severity);
  log.logger.log(levels.at(index), "{}{}", log.journal ? priorities.at(index) : "", line);
  if (severity == Severity::info) return;
  log.problems.push_back({unix_time(), severity, line});
  if (log.problems.size() > problems_kept) log.problems.pop_front();
}

std::vector<LoggedProblem> recent_problems() {
  Log& log = the_log();
  const std::lock_guard lock(log.mutex);
  return {log.problems.begin(), log.problems.end()};
}

}  // namespace scatterd
