#include <httplib.h>
#include <unistd.h>

#include <thread>

#include "daemon/config/address.hpp"
#include "proto/json.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

/// Keeps the daemon's order of keys, which is the order to read them in.
using Report = nlohmann::ordered_json;

struct Arguments {
  std::string address = "127.0.0.1:8080";
  bool json = false, watch = false;
  double interval_s = 1;
  std::optional<std::uint64_t> count;
};

/// Takes the address as the config has it, or as a browser shows it, which may be that of one detector.
std::string fetch(const std::string& address, const char* route) {
  std::string_view plain = trimmed(address);
  if (lowercase(plain).starts_with("http://")) plain.remove_prefix(7);
  const StatsConfig server = parse_listen_address(plain.substr(0, plain.find('/')), "the address");
  httplib::Client client(server.host, server.port);
  client.set_connection_timeout(5);
  client.set_read_timeout(10);
  std::string detector;
  if (const std::size_t at = plain.find("/detectors/"); at != std::string_view::npos)
    detector = plain.substr(at);
  if (detector.ends_with('/')) detector.pop_back();
  const httplib::Result reply = client.Get(detector + route);
  if (!reply) throw InputError("no scatterd answers at {}: check the config's stats.listen", address);
  if (reply->status != 200) throw InputError("{} gave status {} for {}", address, reply->status, route);
  return reply->body;
}

/// Replaces control characters, since series names and errors come from senders and could hold terminal
/// escapes.
std::string printable(const Report& value) {
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return text;
}

std::string table_of(const char* title, const Report& counts) {
  std::string table = counts.empty() ? "" : fmt::format("\n{}\n", title);
  for (const auto& row : counts.items()) {
    table += fmt::format("  {:<18}{:>14}\n", printable(row.key()), printable(row.value()));
  }
  return table;
}

std::string series_table(const Report& open) {
  if (open.empty()) return "";
  constexpr const char* row = "{:<30} {:>10} {:>10} {:>10}  {}\n";
  std::string table = '\n' + fmt::format(row, "Open series", "length", "done", "corrupt", "file");
  for (const Report& series : open) {
    const Report& totals = series.at("totals");
    const Report& file = series.at(series.at("write_error").is_null() ? "file" : "write_error");
    const std::string owner = series.contains("detector") ? printable(series.at("detector")) + ": " : "";
    table += fmt::format(row, "  " + owner + printable(series.at("series")), printable(series.at("length")),
                         printable(totals.at("done")), printable(totals.at("corrupt")),
                         file.is_null() ? "" : printable(file));
  }
  return table;
}

std::string detector_table(const Report& detectors) {
  if (detectors.empty()) return "";
  constexpr const char* row = "{:<20} {:>12} {:>10} {:>10} {:>10} {:>10}  {}\n";
  std::string table =
      '\n' + fmt::format(row, "Detectors", "done", "missing", "corrupt", "shed", "late", "state");
  for (const auto& detector : detectors.items()) {
    const Report& own = detector.value();
    const auto count = [&](const char* state) { return printable(own.at("frames").at(state)); };
    table +=
        fmt::format(row, "  " + printable(detector.key()) + (own.at("joined") == true ? " (joined)" : ""),
                    count("done"), count("missing"), count("corrupt"), count("shed"), count("late"),
                    own.at("trouble").is_null() ? "healthy" : printable(own.at("trouble")));
  }
  return table;
}

std::string problem_list(const Report& problems) {
  constexpr std::size_t latest = 5;
  std::string list = problems.empty() ? "" : "\nLatest problems\n";
  for (std::size_t i = problems.size() - std::min(problems.size(), latest); i < problems.size(); ++i) {
    const Report& problem = problems.at(i);
    list += fmt::format("  {}: {}\n", printable(problem.at("severity")), printable(problem.at("text")));
  }
  return list;
}

std::string tables_of(const Report& stats) {
  const Report& trouble = stats.at("trouble");
  const Report input{{"bytes_received", stats.at("bytes_received")},
                     {"bad_messages", stats.at("bad_messages")},
                     {"series_closed", stats.at("series_closed")}};
  std::string head =
      fmt::format("{}: {}, up {:.0f} s\n", printable(stats.at("name")),
                  trouble.is_null() ? "healthy" : printable(trouble), stats.at("uptime_s").get<double>());
  for (const Report& device : stats.value("devices", Report::array({stats.at("device")}))) {
    head += fmt::format("Device: {} ({}, {})\n", printable(device.at("name")), printable(device.at("type")),
                        printable(device.at("platform")));
  }
  if (const Report error = stats.value("reload_error", Report()); !error.is_null())
    head += fmt::format("The latest reload was refused: {}\n", printable(error));
  return head + detector_table(stats.value("detectors", Report())) + table_of("Frames", stats.at("frames")) +
         table_of("Input", input) + table_of("Queues", stats.at("queues")) +
         series_table(stats.at("open_series")) + problem_list(stats.at("problems"));
}

/// Returns an empty string unless both reports come from the same run of the daemon.
std::string rates_between(const Report& before, const Report& now) {
  if (before.is_null() || before.at("run") != now.at("run")) return "";
  const auto gain = [&](const char* place) {
    const Report::json_pointer pointer(place);
    return now.at(pointer).get<double>() - before.at(pointer).get<double>();
  };
  const double seconds = gain("/uptime_s");
  return fmt::format("{:.1f} frames/s, {:.1f} MB/s\n", gain("/frames/done") / seconds,
                     gain("/bytes_received") / seconds / 1e6);
}

/// Fetches a report and returns the text to print. `latest` holds the previous report, and gets the new one.
std::string poll_daemon(const Arguments& given, Report& latest) {
  std::string body = fetch(given.address, "/stats");
  parse_json_object(bytes_of(body), "the reply to /stats");  // enforces the limits on size and nesting
  if (given.json) return body;
  try {
    const Report before = std::exchange(latest, Report::parse(body));
    return rates_between(before, latest) + tables_of(latest) +
           (given.watch ? "" : '\n' + fetch(given.address, "/profile"));
  } catch (const Report::exception& error) {
    throw InputError("the reply of {} is not scatterd's: {}", given.address, quoted_text(error.what()));
  }
}

/// With --watch, only the first request must succeed, so that watching survives a restart of the daemon.
int run(const Arguments& given) {
  if (!(given.interval_s >= 0.01 && given.interval_s <= 86400))
    throw InputError("--interval must be from 0.01 to 86400");
  const char* fresh_screen = given.watch && isatty(STDOUT_FILENO) != 0 ? "\x1b[H\x1b[2J" : "";
  Report latest;
  fmt::print("{}{}", fresh_screen, poll_daemon(given, latest));
  for (std::uint64_t polls = 1;
       given.watch && polls < given.count.value_or(~0ULL) && std::fflush(stdout) == 0; ++polls) {
    std::this_thread::sleep_for(duration_of(given.interval_s));
    std::string text;
    try {
      text = poll_daemon(given, latest);
    } catch (const InputError& error) {
      text = std::string(error.what()) + '\n';
    }
    fmt::print("\n{}{}", fresh_screen, text);
  }
  return 0;
}

Command make() {
  const auto given = std::make_shared<Arguments>();
  return {{{"ADDRESS", &given->address, "The daemon's stats.listen"},
           {"--json", &given->json, "Print /stats as the daemon gives it"},
           {"--watch", &given->watch, "Go on, with the rates, until Ctrl-C"},
           {"--interval", &given->interval_s, "Seconds between two looks"},
           {"--count", &given->count, "Stop after this many looks"}},
          [given] { return run(*given); }};
}

const Subcommand stats("stats", "Show a daemon's counts, and where its time goes", make);

}  // namespace
}  // namespace scatterd
