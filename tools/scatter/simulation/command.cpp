#include <cmath>
#include <cstdio>

#include "daemon/base/files.hpp"
#include "daemon/base/interrupt.hpp"
#include "proto/codecs/codecs.hpp"
#include "proto/names.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/files/names.hpp"
#include "tools/scatter/sending.hpp"
#include "tools/scatter/simulation/outputs.hpp"
#include "tools/scatter/simulation/speckle_set_up.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t distinct_bytes_limit = std::uint64_t{16} << 30;
constexpr std::uint64_t length_limit = std::uint64_t{1} << 32;
/// A scan has thousands of frames, so they are small.
constexpr std::uint32_t usual_scan_side = 128;

struct SimulateArguments {
  std::string workload = "powder";
  std::string sample, poni, encoding, output, poni_to_write, config_to_write, folder_to_prepare;
  std::optional<std::uint64_t> frames;
  std::uint64_t seed = 0;
  std::uint64_t distinct = 32;
  bool xpcs = false;
  Speckle speckle;
  ScanOptions scan;
  std::optional<std::uint64_t> side;
  SendingArguments sending;
};

bool is_scan(const SimulateArguments& given) {
  return lowercase(given.sample) == "ct";
}

bool names_stack(const std::string& output) {
  return is_hdf5_name(fs::path(output).filename().native());
}

/// A sample is written as stacks even into a folder, since CBF files would not hold its values.
bool writes_stacks(const SimulateArguments& given) {
  return names_stack(given.output) || !given.sample.empty();
}

bool can_hold(const SimulateArguments& given, Encoding encoding) {
  if (encoding == Encoding::raw) return true;
  return writes_stacks(given) ? codec_of(encoding).hdf5_filter.has_value()
                              : encoding == Encoding::byte_offset;
}

Encoding encoding_for(const SimulateArguments& given, Encoding usual) {
  if (!given.encoding.empty()) return encoding_named(given.encoding);
  if (given.output.empty()) return usual;
  return writes_stacks(given) ? Encoding::bslz4 : Encoding::byte_offset;
}

Workload speckle_for(const SimulateArguments& given) {
  if (!given.poni.empty()) throw InputError("give either --xpcs or --poni");
  return checked_speckle_workload(given.side.value_or(256), given.speckle);
}

Workload workload_for(const SimulateArguments& given) {
  if (given.xpcs) return speckle_for(given);
  return given.poni.empty() ? workload_named(given.workload) : lab6_workload(given.poni);
}

/// Gives the workload in the encoding that was asked for, or else in one that the destination takes.
Workload for_destination(Workload workload, const SimulateArguments& given, Protocol protocol) {
  Encoding encoding = encoding_for(given, workload.format.encoding);
  if (given.output.empty()) {
    if (protocol == Protocol::stream_v1 && encoding == Encoding::lz4) encoding = Encoding::lz4_block;
    encoding = carried_format(protocol, {workload.format.shape, workload.format.dtype, encoding}).encoding;
  } else if (!can_hold(given, encoding)) {
    throw InputError("{} cannot hold {} frames", writes_stacks(given) ? "an HDF5 stack" : "CBF files",
                     given.encoding);
  }
  return with_encoding(std::move(workload), encoding);
}

/// A config needs a PONI file: the one that was given, or else one beside it.
void write_set_up(const SimulateArguments& given, const Workload& workload, const SenderOptions& options,
                  const Sample* sample = nullptr) {
  fs::path poni = given.poni_to_write;
  if (poni.empty() && given.poni.empty() && !given.config_to_write.empty()) {
    poni = fs::path(given.config_to_write).replace_extension(".poni");
  }
  if (!poni.empty()) write_poni(workload, poni);
  if (given.config_to_write.empty()) return;
  write_config(workload, options, given.poni.empty() ? poni : fs::path(given.poni), given.config_to_write,
               sample);
}

bool sets_up(const SimulateArguments& given) {
  return !given.poni_to_write.empty() || !given.config_to_write.empty();
}

fs::path stack_path(const SimulateArguments& given, const std::string& series) {
  return names_stack(given.output) ? fs::path(given.output) : fs::path(given.output) / (series + ".h5");
}

/// Sends or writes the series, which have so many `frames` in all.
void deliver(const SimulateArguments& given, const SenderOptions& options,
             const std::vector<SimulatedSeries>& all, std::uint64_t frames) {
  std::fflush(stdout);  // The true answer is to be read while the frames are sent.
  Progress progress(given.output.empty() ? "sent" : "wrote", frames);
  catch_interrupts();
  std::optional<Sender> sender;
  if (given.output.empty()) sender.emplace(options);
  for (const SimulatedSeries& series : all) {
    if (sender) {
      series.send(*sender, given.sending.frames_per_message, progress);
    } else if (writes_stacks(given)) {
      series.write_stack(stack_path(given, series.name()), progress);
    } else {
      series.write_cbf_files(given.output, progress);
    }
    if (interrupted()) break;
  }
  if (sender) sender->finish();
  fmt::print("{}\n", progress.summary());
  if (interrupted()) throw std::runtime_error("interrupted");
}

void simulate_workload(const SimulateArguments& given, const SenderOptions& options) {
  const Workload workload = for_destination(workload_for(given), given, options.protocol);
  const std::uint64_t length = given.frames.value_or(workload.frames);
  const std::uint64_t most_distinct = distinct_bytes_limit / workload.format.decoded_bytes();
  if (given.xpcs && length > most_distinct)
    throw InputError("--frames must be at most {} for this --side", most_distinct);
  if (given.distinct == 0 || std::min(given.distinct, length) > most_distinct) {
    throw InputError("--distinct must be from 1 to {} for this workload", most_distinct);
  }
  write_set_up(given, workload, options);
  if (given.xpcs) fmt::print("{}", true_rates(given.speckle, given.sending.rate));
  if (sets_up(given) && length == 0) return;
  std::vector<SimulatedSeries> all;
  all.emplace_back(workload, given.sending.series.empty() ? workload.name : given.sending.series, length,
                   given.seed, given.distinct);
  deliver(given, options, all, length);
}

Sample sample_for(const SimulateArguments& given, Protocol protocol) {
  if (given.xpcs || !given.poni.empty()) throw InputError("give only one of --sample, --xpcs and --poni");
  SampleOptions options{.frames = given.frames, .seed = given.seed, .scan = given.scan};
  const std::uint64_t side = given.side.value_or(is_scan(given) ? usual_scan_side : options.side);
  if (side - 1 >= 4096) throw InputError("--side must be from 1 to 4096");
  options.side = static_cast<std::uint32_t>(side);
  Sample sample = sample_named(given.sample, options);
  sample.detector = for_destination(sample.detector, given, protocol);
  const bool has_monitor = !std::isnan(sample.series.front().exposure(0).monitor);
  if (has_monitor && protocol == Protocol::stream_v2 && given.output.empty())
    throw InputError("the sample {} has a monitor, which only the native protocol carries",
                     sample.detector.name);
  const std::string& name = given.sending.series;
  if (sample.series.size() > 1) {
    const char* fault = !name.empty()               ? "leave out --series"
                        : names_stack(given.output) ? "give a folder as --output"
                        : protocol == Protocol::stream_v1
                            ? "stream_v1, which numbers its series, cannot carry it"
                            : nullptr;
    if (fault != nullptr) {
      throw InputError("the sample {} has {} series with names of their own, so {}", sample.detector.name,
                       sample.series.size(), fault);
    }
  } else if (!name.empty()) {
    if (!given.output.empty() && !names_stack(given.output) && name.find('/') != std::string::npos)
      throw InputError("the series' name is also that of its file, so it cannot hold '/'");
    sample.series.front().name = name;
  }
  return sample;
}

void simulate_sample(const SimulateArguments& given, SenderOptions options) {
  const Sample sample = sample_for(given, options.protocol);
  const std::uint64_t longest =
      distinct_bytes_limit / sample.detector.format.decoded_bytes() / sample.series.size();
  std::uint64_t frames = 0;
  for (const SampleSeries& series : sample.series) {
    if (series.length > longest && is_scan(given))
      throw InputError("the scan's frames would take too much memory; lower --points, --lines or --side");
    if (series.length > longest) throw InputError("--frames must be at most {} for this --side", longest);
    if (!given.output.empty() && series.length > 0) check_is_free(stack_path(given, series.name));
    for (std::uint64_t id = 0; id < series.length; ++id)
      frames += series.is_lost && series.is_lost(id) ? 0 : 1;
  }
  options.names.values = sample.value_names;
  write_set_up(given, sample.detector, options, &sample);
  if (sets_up(given) && frames == 0) return;
  std::vector<EncodedFrames> encoded = sample_frames(sample, given.seed);
  std::vector<SimulatedSeries> all;
  all.reserve(encoded.size());
  for (std::size_t i = 0; i < encoded.size(); ++i)
    all.emplace_back(sample, sample.series[i], given.seed, std::move(encoded[i]));
  fmt::print("{}", sample.truth);
  deliver(given, options, all, frames);
}

void prepare(const SimulateArguments& given) {
  if (given.sample.empty() && !given.xpcs) throw InputError("--prepare needs --sample or --xpcs");
  if (sets_up(given) || !given.output.empty())
    throw InputError("--prepare makes no series, so leave out --output, --write-poni and --write-config");
  const Sample sample =
      given.sample.empty() ? Sample{.detector = speckle_for(given)} : sample_for(given, Protocol::native);
  fmt::print("{}", write_preparations(sample, given.seed, given.folder_to_prepare));
}

int simulate(const SimulateArguments& given) {
  const bool addressed = !given.sending.bind.empty() || !given.sending.connect.empty();
  if (addressed && !given.output.empty() && !sets_up(given))
    throw InputError("give either --output or an address");
  if (given.frames > length_limit) throw InputError("--frames must be at most {}", length_limit);
  if (given.scan != ScanOptions() && !is_scan(given))
    throw InputError("the options of a scan need --sample ct");
  if (given.scan.lose > 0 && !given.output.empty())
    throw InputError("a file cannot lack frames, so --lose is only for sending");
  if (!given.folder_to_prepare.empty()) {
    prepare(given);
  } else if (given.sample.empty()) {
    simulate_workload(given, given.sending.sender_options());
  } else {
    simulate_sample(given, given.sending.sender_options());
  }
  return 0;
}

Command make() {
  const auto given = std::make_shared<SimulateArguments>();
  return {given->sending.after(
              {{"--workload", &given->workload, "What the frames show", false, workload_names()},
               {"--poni", &given->poni,
                "Instead of a workload: LaB6 rings as the detector of this PONI file sees them"},
               {"--sample", &given->sample,
                "Instead of a workload: an experiment whose answer is known, and is printed", false,
                sample_names()},
               {"--xpcs", &given->xpcs,
                "Instead of a workload: speckle with g2 = 1 + contrast exp(-2 decay lag)"},
               {"--decay", &given->speckle.decay, "Of the speckle, for each frame"},
               {"--contrast", &given->speckle.contrast, "Of the speckle"},
               {"--mean", &given->speckle.mean, "Counts of the speckle in a pixel and frame"},
               {"--slope", &given->speckle.slope, "The speckle's mean goes with q^-slope"},
               {"--decay-power", &given->speckle.decay_power,
                "The speckle's decay goes with q to this power (default: 2 with a slope, else 0)"},
               {"--points", &given->scan.points, "Of each line of the sample ct"},
               {"--lines", &given->scan.lines, "The angles of the sample ct"},
               {"--turn", &given->scan.turn, "The degrees that they cover"},
               {"--snake", &given->scan.snake, "Every other line runs backwards"},
               {"--line-series", &given->scan.line_series, "Each line is a series"},
               {"--lose", &given->scan.lose, "The share of the scan's frames that are not sent"},
               {"--jitter", &given->scan.jitter, "The most that a frame is off its point, in steps"},
               {"--redo", &given->scan.redo, "This line has a weak beam at first, and is done again"},
               {"--side", &given->side,
                "Rows and columns of the frames of speckle (256) or of a sample (512; 128 for ct)"},
               {"--frames", &given->frames,
                "Length of the series (default: the workload's); with 0, only write the PONI file or config"},
               {"--encoding", &given->encoding, "Default: the workload's, if the destination takes it", false,
                encoding_names()},
               {"--seed", &given->seed, "The same seed gives the same frames"},
               {"--distinct", &given->distinct, "Different frames to make; a longer series repeats them"},
               {"--output", &given->output,
                "Write a new HDF5 stack (FILE.h5), or CBF files into a folder, instead of sending; a "
                "sample writes a stack for each series into a folder"},
               {"--prepare", &given->folder_to_prepare,
                "Only write a frame of a calibrant, and the sample's CIF files or mask, into this folder"},
               {"--write-poni", &given->poni_to_write, "Write the geometry to this file"},
               {"--write-config", &given->config_to_write,
                "Write a config for a daemon that takes this series"}}),
          [given] { return simulate(*given); }};
}

const Subcommand registered("simulate", "Send or write a simulated series", make);

}  // namespace
}  // namespace scatterd
