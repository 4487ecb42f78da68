#include "daemon/base/interrupt.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/names.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/files/names.hpp"
#include "tools/scatter/sending.hpp"
#include "tools/scatter/simulation/outputs.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t distinct_bytes_limit = std::uint64_t{16} << 30;
constexpr std::uint64_t length_limit = std::uint64_t{1} << 32;

struct SimulateArguments {
  std::string workload = "powder";
  std::string poni, encoding, output, poni_to_write, config_to_write;
  std::optional<std::uint64_t> frames;
  std::uint64_t seed = 0;
  std::uint64_t distinct = 32;
  bool xpcs = false;
  Speckle speckle;
  std::uint64_t side = 256;
  SendingArguments sending;
};

bool is_stack(const std::string& output) {
  return is_hdf5_name(fs::path(output).filename().native());
}

bool can_hold(const std::string& output, Encoding encoding) {
  if (encoding == Encoding::raw) return true;
  return is_stack(output) ? codec_of(encoding).hdf5_filter.has_value() : encoding == Encoding::byte_offset;
}

Encoding encoding_for(const SimulateArguments& given, Encoding usual) {
  if (!given.encoding.empty()) return encoding_named(given.encoding);
  if (given.output.empty()) return usual;
  return is_stack(given.output) ? Encoding::bslz4 : Encoding::byte_offset;
}

Workload speckle_for(const SimulateArguments& given) {
  const auto [mean, contrast, decay] = given.speckle;
  if (!given.poni.empty()) throw InputError("give either --xpcs or --poni");
  if (!(mean > 0 && mean <= 10 && contrast >= 0 && contrast <= 1 && decay >= 0) || given.side - 1 >= 4096) {
    throw InputError(
        "--mean must be above 0 and at most 10, --contrast from 0 to 1, --decay at least 0, and --side from "
        "1 to 4096");
  }
  return speckle_workload(static_cast<std::uint32_t>(given.side), given.speckle);
}

Workload workload_for(const SimulateArguments& given, Protocol protocol) {
  Workload workload = given.xpcs           ? speckle_for(given)
                      : given.poni.empty() ? workload_named(given.workload)
                                           : lab6_workload(given.poni);
  Encoding encoding = encoding_for(given, workload.format.encoding);
  if (given.output.empty()) {
    if (protocol == Protocol::stream_v1 && encoding == Encoding::lz4) encoding = Encoding::lz4_block;
    encoding = carried_format(protocol, {workload.format.shape, workload.format.dtype, encoding}).encoding;
  } else if (!can_hold(given.output, encoding)) {
    throw InputError("{} cannot hold {} frames", is_stack(given.output) ? "an HDF5 stack" : "CBF files",
                     given.encoding);
  }
  return with_encoding(std::move(workload), encoding);
}

/// A config needs a PONI file: the one that was given, or else one beside it.
void write_set_up(const SimulateArguments& given, const Workload& workload, const SenderOptions& options) {
  fs::path poni = given.poni_to_write;
  if (poni.empty() && given.poni.empty() && !given.config_to_write.empty()) {
    poni = fs::path(given.config_to_write).replace_extension(".poni");
  }
  if (!poni.empty()) write_poni(workload, poni);
  if (given.config_to_write.empty()) return;
  write_config(workload, options, given.poni.empty() ? poni : fs::path(given.poni), given.config_to_write);
}

int simulate(const SimulateArguments& given) {
  const bool addressed = !given.sending.bind.empty() || !given.sending.connect.empty();
  const bool sets_up = !given.poni_to_write.empty() || !given.config_to_write.empty();
  if (addressed && !given.output.empty() && !sets_up) throw InputError("give either --output or an address");
  const SenderOptions options = given.sending.sender_options();
  const Workload workload = workload_for(given, options.protocol);
  const std::uint64_t length = given.frames.value_or(workload.frames);
  const std::uint64_t most_distinct = distinct_bytes_limit / workload.format.decoded_bytes();
  if (length > length_limit) throw InputError("--frames must be at most {}", length_limit);
  if (given.xpcs && length > most_distinct)
    throw InputError("--frames must be at most {} for this --side", most_distinct);
  if (given.distinct == 0 || std::min(given.distinct, length) > most_distinct) {
    throw InputError("--distinct must be from 1 to {} for this workload", most_distinct);
  }
  write_set_up(given, workload, options);
  if (sets_up && length == 0) return 0;

  const SimulatedSeries series(workload, given.sending.series.empty() ? workload.name : given.sending.series,
                               length, given.seed, given.distinct);
  Progress progress(given.output.empty() ? "sent" : "wrote", length);
  catch_interrupts();
  if (given.output.empty()) {
    Sender sender(options);
    series.send(sender, given.sending.frames_per_message, progress);
    sender.finish();
  } else if (is_stack(given.output)) {
    series.write_stack(given.output, progress);
  } else {
    series.write_cbf_files(given.output, progress);
  }
  fmt::print("{}\n", progress.summary());
  if (interrupted()) throw std::runtime_error("interrupted");
  return 0;
}

Command make() {
  const auto given = std::make_shared<SimulateArguments>();
  return {given->sending.after(
              {{"--workload", &given->workload, "What the frames show", false, workload_names()},
               {"--poni", &given->poni,
                "Instead of a workload: LaB6 rings as the detector of this PONI file sees them"},
               {"--xpcs", &given->xpcs,
                "Instead of a workload: speckle with g2 = 1 + contrast exp(-2 decay lag)"},
               {"--decay", &given->speckle.decay, "Of the speckle, for each frame"},
               {"--contrast", &given->speckle.contrast, "Of the speckle"},
               {"--mean", &given->speckle.mean, "Counts of the speckle in a pixel and frame"},
               {"--side", &given->side, "Rows and columns of the speckle's frames"},
               {"--frames", &given->frames,
                "Length of the series (default: the workload's); with 0, only write the PONI file or config"},
               {"--encoding", &given->encoding, "Default: the workload's, if the destination takes it", false,
                encoding_names()},
               {"--seed", &given->seed, "The same seed gives the same frames"},
               {"--distinct", &given->distinct, "Different frames to make; a longer series repeats them"},
               {"--output", &given->output,
                "Write a new HDF5 stack (FILE.h5), or CBF files into a folder, instead of sending"},
               {"--write-poni", &given->poni_to_write, "Write the geometry to this file"},
               {"--write-config", &given->config_to_write,
                "Write a config for a daemon that takes this series"}}),
          [given] { return simulate(*given); }};
}

const Subcommand registered("simulate", "Send or write a simulated series", make);

}  // namespace
}  // namespace scatterd
