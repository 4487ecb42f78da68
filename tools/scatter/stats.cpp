#include <httplib.h>

#include "daemon/config/address.hpp"
#include "proto/error.hpp"
#include "proto/json.hpp"
#include "proto/text.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

/// Keeps the daemon's order of keys, which is the order to read them in.
using Report = nlohmann::ordered_json;

struct Arguments {
  std::string address = "127.0.0.1:8080";
  bool json = false;
};

/// Takes the address as the config has it, or as a browser shows it.
std::string fetch(const std::string& address, const char* route) {
  std::string_view plain = trimmed(address);
  if (lowercase(plain).starts_with("http://")) plain.remove_prefix(7);
  const StatsConfig server = parse_listen_address(plain.substr(0, plain.find('/')), "the address");
  httplib::Client client(server.host, server.port);
  client.set_connection_timeout(5);
  client.set_read_timeout(10);
  const httplib::Result reply = client.Get(route);
  if (!reply) throw InputError("no scatterd answers at {}: check the config's stats.listen", address);
  if (reply->status != 200) throw InputError("{} gave status {} for {}", address, reply->status, route);
  return reply->body;
}

/// Series names and errors are users' text, which must not steer the terminal.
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
    table += fmt::format(row, "  " + printable(series.at("series")), printable(series.at("length")),
                         printable(totals.at("done")), printable(totals.at("corrupt")),
                         file.is_null() ? "" : printable(file));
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
  const Report& device = stats.at("device");
  const Report& trouble = stats.at("trouble");
  const Report input{{"bytes_received", stats.at("bytes_received")},
                     {"bad_messages", stats.at("bad_messages")},
                     {"series_closed", stats.at("series_closed")}};
  return fmt::format("{}: {}, up {:.0f} s\nDevice: {} ({}, {})\n", printable(stats.at("name")),
                     trouble.is_null() ? "healthy" : printable(trouble), stats.at("uptime_s").get<double>(),
                     printable(device.at("name")), printable(device.at("type")),
                     printable(device.at("platform"))) +
         table_of("Frames", stats.at("frames")) + table_of("Input", input) +
         table_of("Queues", stats.at("queues")) + series_table(stats.at("open_series")) +
         problem_list(stats.at("problems"));
}

int run(const Arguments& given) {
  const std::string body = fetch(given.address, "/stats");
  parse_json_object(bytes_of(body), "the reply to /stats");  // enforces the limits on size and nesting
  try {
    fmt::print("{}",
               given.json ? body : tables_of(Report::parse(body)) + '\n' + fetch(given.address, "/profile"));
  } catch (const Report::exception& error) {
    throw InputError("the reply of {} is not scatterd's: {}", given.address, quoted_text(error.what()));
  }
  return 0;
}

Command make() {
  const auto given = std::make_shared<Arguments>();
  return {{{"ADDRESS", &given->address, "The daemon's stats.listen"},
           {"--json", &given->json, "Print /stats as the daemon gives it"}},
          [given] { return run(*given); }};
}

const Subcommand stats("stats", "Show a daemon's counts, and where its time goes", make);

}  // namespace
}  // namespace scatterd
