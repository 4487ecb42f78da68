#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

namespace scatterd {

enum class Severity { info, warning, error };

/// Sends the log to standard error, with the journal's priority prefixes when it runs under systemd.
void start_logging();

/// Lines with one `kind` are limited in rate, so that a flood of bad input does not flood the log; the
/// next line that passes says how many were left out.
void log_line(Severity severity, std::string_view kind, const std::string& text);

struct LoggedProblem {
  double time;  ///< Unix seconds.
  Severity severity;
  std::string text;
};

/// The latest warnings and errors, oldest first.
std::vector<LoggedProblem> recent_problems();

template <class... Args>
void log_at(Severity severity, fmt::format_string<Args...> format, Args&&... args) {
  const fmt::string_view kind = format;
  log_line(severity, {kind.data(), kind.size()}, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  log_at(Severity::info, format, std::forward<Args>(args)...);
}

template <class... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  log_at(Severity::warning, format, std::forward<Args>(args)...);
}

template <class... Args>
void log_error(fmt::format_string<Args...> format, Args&&... args) {
  log_at(Severity::error, format, std::forward<Args>(args)...);
}

}  // namespace scatterd
