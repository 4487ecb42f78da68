#include <fmt/core.h>

#include <thread>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/result_file.hpp"
#include "daemon/outputs/live/result_reader.hpp"
#include "daemon/service/http/server.hpp"
#include "daemon/service/page/history.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/command.hpp"
#include "tools/scatter/files/names.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t usual_port = 8090, ports_tried = 20;

struct Options {
  std::vector<std::string> files;
  std::optional<std::uint64_t> port;
};

/// Throws InputError if the page cannot show the file. One that still waits for its first frame will do.
ListedSeries listed_series(const fs::path& file) {
  ListedSeries series{.key = fs::absolute(file).string(), .name = file.stem().string(), .file = file};
  try {
    const ResultReader reader(file);
    if (const std::string title = reader.text("title"); !title.empty()) series.name = title;
    series.sample = sample_in(reader.text("meta"));
    // This refuses a merged file that lacks a part.
    if (const auto held = h5::lock(); reader.rows() > 0) open_result(file);
  } catch (const h5::Error& error) {
    if (!h5in::is_barred_by_writer(error)) throw InputError("{}: {}", file.string(), error.what());
  }
  return series;
}

/// Adds the files that the list lacks. Only a file that was named must be a result.
void add_files(SeriesList& list, const std::vector<std::string>& arguments, std::set<std::string>& seen) {
  for (const ListedFile& file : list_files(arguments)) {
    if (!(file.named || is_hdf5_name(fs::path(file.location).filename().string())) ||
        !seen.insert(file.location).second)
      continue;
    try {
      list.add(listed_series(file.location));
    } catch (const InputError& error) {
      if (file.named) throw;
      log_warning("left out: {}", error.what());
    }
  }
}

/// Gives the port that it listens on. Unless one is named, that is the first free one from the usual on.
std::uint64_t listen(std::optional<StatsServer>& server, const std::vector<HttpRoute>& routes,
                     std::optional<std::uint64_t> named) {
  if (named && (*named == 0 || *named > UINT16_MAX)) throw InputError("--port must be from 1 to 65535");
  for (std::uint64_t port = named.value_or(usual_port);; ++port) {
    try {
      server.emplace(StatsConfig{"127.0.0.1", static_cast<std::uint16_t>(port)}, routes);
      return port;
    } catch (const InputError&) {
      if (named || port == usual_port + ports_tried)
        throw InputError("cannot listen on port {}; choose another with --port", port);
    }
  }
}

int run(const Options& options) {
  catch_interrupts();
  SeriesList list;
  std::set<std::string> seen;
  add_files(list, options.files, seen);
  if (list.all().empty()) throw InputError("none of the files is a result of scatterd");
  std::optional<StatsServer> server;
  const std::uint64_t port =
      listen(server, page_routes(list, std::make_shared<Throttle>(false), false), options.port);
  fmt::print("Open http://127.0.0.1:{}/ in a browser. Ctrl-C ends this.\n", port);
  std::fflush(stdout);
  for (int tick = 1; !interrupted(); ++tick) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    try {
      if (tick % 20 == 0) add_files(list, options.files, seen);
    } catch (const InputError&) {
      // A file that has gone since the start shows as an error on the page.
    }
  }
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  return {
      {{"FILE", &options->files, "Result files, finished or growing; or folders or patterns of them", true},
       {"--port", &options->port, "The port on 127.0.0.1; by default the first free one from 8090"}},
      [options] { return run(*options); }};
}

const Subcommand registered("view", "Show result files on the page, in a browser", make);

}  // namespace
}  // namespace scatterd
