#include "daemon/base/interrupt.hpp"
#include "daemon/calibration/bins.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/correlate/correlate_file.hpp"
#include "tools/scatter/device_argument.hpp"

namespace scatterd {
namespace {

struct CorrelateArguments {
  CorrelateOptions options;
  std::optional<std::uint64_t> rings;
  std::optional<double> from, to, baseline;
  std::string fit;
  std::string unit = Binning().unit;
  DeviceArgument device;
};

int run(const CorrelateArguments& given) {
  CorrelateOptions options = given.options;
  options.device = given.device.config();
  if (options.frame_time.value_or(1) <= 0) throw InputError("--frame-time must be above 0");
  if ((given.from || given.to) && !(given.rings && given.from < given.to && given.from))
    throw InputError("--from and --to go together with --rings, from low to high");
  if (given.rings) {
    if (!options.regions.empty()) throw InputError("give either --regions or --rings");
    if (*given.rings - 1 >= most_xpcs_regions)
      throw InputError("--rings must be from 1 to {}", most_xpcs_regions);
    Binning rings{static_cast<std::uint32_t>(*given.rings), canonical_unit(given.unit), Split::no};
    if (given.from && given.to) rings.radial_range = {*given.from, *given.to};
    options.rings = rings;
  }
  if (options.static_bins.value_or(1) - 1 >= 256) throw InputError("--static-bins must be from 1 to 256");
  if (!(options.hot_factor >= 2)) throw InputError("--hot-factor must be at least 2");
  if (given.baseline && (given.fit.empty() || !(*given.baseline > 0)))
    throw InputError("--baseline goes with --fit, and must be above 0");
  if (!given.fit.empty())
    options.fit = {given.fit == "stretched" ? DecayModel::stretched : DecayModel::exponential,
                   given.baseline};
  catch_interrupts();
  fmt::print("{}\n", correlate_file(options));
  return 0;
}

Command make() {
  const auto given = std::make_shared<CorrelateArguments>();
  CorrelateOptions& options = given->options;
  return {{{"FILE", &options.input, "A result file with events", true},
           {"--output", &options.output, "The new HDF5 file to write", true},
           {"--regions", &options.regions,
            "An image of labels from 1 (default: the file's regions, or else all pixels)"},
           {"--rings", &given->rings, "Instead: so many rings of the file's geometry"},
           {"--from", &given->from, "Where the rings start"},
           {"--to", &given->to, "Where the rings end"},
           {"--unit", &given->unit, "Of the rings"},
           {"--static-bins", &options.static_bins,
            "Cut each region by q into so many, and divide each pixel by the mean of its own (default: the "
            "file's)"},
           {"--hot-factor", &options.hot_factor, "A pixel so many times brighter than its neighbours is hot"},
           {"--leave-out-hot", &options.leave_out_hot, "Take the hot pixels out of the regions"},
           {"--fit",
            &given->fit,
            "Fit baseline + contrast exp(-2 (rate time)^stretch) to each region",
            false,
            {"exponential", "stretched"}},
           {"--baseline", &given->baseline, "Fix the baseline of the fit"},
           {"--first", &options.first, "The first frame to take"},
           {"--last", &options.last, "The first frame not to take"},
           {"--bin", &options.binning, "Add up so many frames first"},
           {"--max-lag", &options.largest_lag, "In frames"},
           {"--two-time-side", &options.two_time_side, "The most bins along a two-time map; 0 for no maps"},
           {"--frame-time", &options.frame_time, "Seconds from frame to frame (default: the file's)"},
           {"--memory-mb", &options.memory_mb, "The budget, in MiB"},
           given->device.argument()},
          [given] { return run(*given); }};
}

const Subcommand registered("correlate",
                            "Compute g2 at every lag, its fits and two-time maps from stored events", make);

}  // namespace
}  // namespace scatterd
