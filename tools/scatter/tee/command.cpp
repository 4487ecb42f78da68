#include "tools/scatter/tee/tee.hpp"

#include <sysexits.h>

#include "daemon/base/log.hpp"
#include "daemon/config/address.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

struct TeeArguments {
  std::string detector, writer, copy;
  std::vector<std::string> deal;
  bool bind_detector = false, connect_writer = false, connect_copy = false;
  std::uint64_t writer_mb = 1024, copy_mb = 512;
  double drain_s = 20;
};

std::size_t budget_of(std::uint64_t mebibytes, std::string_view option) {
  constexpr std::uint64_t most = std::uint64_t{1} << 24;
  if (mebibytes == 0 || mebibytes > most) throw InputError("{} must be from 1 to {}", option, most);
  return mebibytes << 20;
}

TeeOptions options_of(const TeeArguments& given) {
  if (!(given.drain_s >= 0.1 && given.drain_s <= 3600)) throw InputError("--drain must be from 0.1 to 3600");
  if (given.deal.empty() ? given.writer.empty() || given.copy.empty() : !given.copy.empty())
    throw InputError("give --writer and --copy, or --deal in place of --copy");
  TeeOptions options{.detector = parse_endpoint(given.detector, given.bind_detector, "--detector"),
                     .writer_bytes = budget_of(given.writer_mb, "--writer-mb"),
                     .copy_bytes = budget_of(given.copy_mb, "--copy-mb"),
                     .drain_s = given.drain_s};
  if (!given.writer.empty()) options.writer = parse_endpoint(given.writer, !given.connect_writer, "--writer");
  if (!given.copy.empty()) options.copy = parse_endpoint(given.copy, !given.connect_copy, "--copy");
  for (const std::string& address : given.deal)
    options.shards.push_back(parse_endpoint(address, !given.connect_copy, "--deal"));
  return options;
}

int run(const TeeArguments& given) {
  TeeOptions options;
  try {
    options = options_of(given);
  } catch (const InputError& error) {
    log_error("{}", error.what());
    return EX_CONFIG;
  }
  return run_tee(options) ? 0 : 1;
}

Command make() {
  const auto given = std::make_shared<TeeArguments>();
  return {
      {{"--detector", &given->detector, "The detector's stream, such as tcp://eiger:31001", true},
       {"--writer", &given->writer, "Bound for the writer, which gets every message"},
       {"--copy", &given->copy, "Bound for scatterd, which gets what it keeps up with"},
       {"--deal", &given->deal,
        "In place of --copy, once for each daemon that shares the frames; with no --writer, none is lost"},
       {"--bind-detector", &given->bind_detector, "Bind --detector, for a source that connects"},
       {"--connect-writer", &given->connect_writer, "Connect to --writer, for a writer that binds"},
       {"--connect-copy", &given->connect_copy, "Connect to --copy or --deal, for a scatterd that binds"},
       {"--writer-mb", &given->writer_mb, "MiB that may wait for the writer before the detector must"},
       {"--copy-mb", &given->copy_mb, "MiB that may wait for scatterd before frames are dropped"},
       {"--drain", &given->drain_s, "On SIGTERM, seconds to wait for the stream, and for the writer"}},
      [given] { return run(*given); }};
}

const Subcommand tee("tee",
                     "Forward a detector's stream to its writer, with a copy for one scatterd or several",
                     make);

}  // namespace
}  // namespace scatterd
