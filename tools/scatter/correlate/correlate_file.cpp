#include "tools/scatter/correlate/correlate_file.hpp"

#include <cmath>
#include <numeric>

#include "daemon/base/log.hpp"
#include "daemon/calibration/bins.hpp"
#include "daemon/outputs/nexus/derived_groups.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"
#include "daemon/stages/xpcs/summed_events.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/correlate/fit_table.hpp"
#include "tools/scatter/correlate/pairs.hpp"
#include "tools/scatter/new_hdf5_file.hpp"

namespace scatterd {
namespace {

ReductionInfo info_with_regions(const StoredEvents& stored, const CorrelateOptions& options,
                                const XpcsConfig& xpcs) {
  ReductionInfo description = stored.description();
  const bool keeps_regions = !options.rings && options.regions.empty() && description.regions.count > 0;
  if (keeps_regions && xpcs.static_bins == stored.static_bins()) return description;
  Calibration calibration;
  if ((options.rings || xpcs.static_bins > 1) && !description.poni_text.empty()) {
    calibration.geometry =
        parse_poni(description.poni_text, std::filesystem::path(options.input).parent_path());
    description.wavelength = calibration.geometry->wavelength;
    description.beam_centre = beam_centre(*calibration.geometry);
  }
  if (options.rings && !calibration.geometry)
    throw InputError("{} has no geometry for rings; give --regions", options.input);
  if (!keeps_regions) {
    std::vector<std::uint8_t> mask(description.shape.pixels());
    for (const std::uint32_t pixel : description.masked_pixels) mask[pixel] = 1;
    if (!options.rings) {
      Image labels = options.regions.empty() ? Image{description.shape, std::vector<float>(mask.size(), 1)}
                                             : read_image(options.regions);
      calibration.images["xpcs_regions"] = std::make_shared<CorrectionImage>(
          CorrectionImage{"the regions " + options.regions, std::move(labels)});
      calibration.check_shape(description.shape, "a frame of " + options.input);
    }
    description.regions = regions_for(xpcs, calibration, description.shape, mask);
  }
  cut_into_static_bins(description.regions, xpcs, calibration.geometry, description.shape, "--static-bins");
  return description;
}

SummedEvents summed_events(const StoredLists& lists, const ReductionInfo& description) {
  std::vector<float> sums(description.shape.pixels());
  std::vector<std::uint32_t> lit(sums.size());
  for (std::size_t pixel = 0; pixel < sums.size(); ++pixel) {
    lit[pixel] = to_u32(lists.offsets[pixel + 1] - lists.offsets[pixel]);
    const std::span counts = std::span(lists.counts).subspan(lists.offsets[pixel], lit[pixel]);
    sums[pixel] = static_cast<float>(std::accumulate(counts.begin(), counts.end(), std::uint64_t{0}));
  }
  return {description, std::move(sums), std::move(lit)};
}

/// Warns of hot pixels and uneven regions, and gives the hot pixels. With `leave_out_hot` it takes them out
/// of the regions and the blocks.
std::vector<std::uint64_t> review_pixels(const StoredLists& lists, const CorrelateOptions& options,
                                         ReductionInfo& description, PixelBlocks& blocks) {
  SummedEvents summed = summed_events(lists, description);
  std::vector<std::uint64_t> hot = summed.take_hot_pixels(options.hot_factor);
  if (const std::string uneven = summed.uneven_regions(blocks); !uneven.empty())
    log_warning("{}. Raise --static-bins, or leave what is not the sample's out of the regions", uneven);
  if (hot.empty()) return hot;
  if (!options.leave_out_hot) {
    log_warning("g2 includes {}. Give --leave-out-hot to go without them", hot_pixels_text(hot));
    return hot;
  }
  log_info("g2 leaves out {}", hot_pixels_text(hot));
  Regions& regions = description.regions;
  for (std::size_t i = 0; i < hot.size(); i += 2)
    regions.labels[hot[i] * description.shape.columns + hot[i + 1]] = 0;
  blocks = PixelBlocks(regions);
  if (blocks.pixels.empty()) throw InputError("every pixel of the regions is hot");
  return hot;
}

/// The series' `length`, the number of `lags` and the two-time map's `step` are in points of time, which are
/// frames after binning. The map has `side` x `side` bins.
struct CorrelationSizes {
  std::uint32_t length, lags, step, side;
};

CorrelationSizes sizes_of(const FrameRange& range, const CorrelateOptions& options) {
  const std::uint64_t length = range.points();
  const std::uint64_t step =
      options.two_time_side == 0 ? 1 : divide_up(length, std::min(length, options.two_time_side));
  return {to_u32(length),
          to_u32(std::min(length - 1, options.largest_lag.value_or(~0ULL) / range.binning) + 1), to_u32(step),
          to_u32(options.two_time_side == 0 ? 0 : divide_up(length, step))};
}

void check_budget(const CorrelateOptions& options, Shape shape, const FrameRange& range,
                  const PixelBlocks& blocks, CorrelationSizes sizes) {
  const auto mib = [](double bytes) { return std::ceil(bytes / mebibyte); };
  const double lists = mib(static_cast<double>(bytes_for_lists(shape, range)));
  const double sums = mib(32.0 * static_cast<double>(blocks.rows()) * (1.0 * sizes.length + sizes.lags));
  const double map = mib((blocks.is_cut ? 28.0 : 20.0) * sizes.side * sizes.side);
  if (lists + sums + map <= static_cast<double>(options.memory_mb)) return;
  throw InputError(
      "the job takes {} MiB, past --memory-mb {}: {} for {} events (take fewer frames with --first and "
      "--last), {} for the "
      "sums (raise --bin, lower --max-lag or take fewer regions or static bins) and {} for a two-time map "
      "(lower "
      "--two-time-side)",
      lists + sums + map, options.memory_mb, lists, range.events, sums, map);
}

void write_g2(const Node& data, const G2& g2, const FrameRange& range, std::optional<double> frame_time) {
  const std::vector<hsize_t> shape{g2.lags.size(), g2.values.size() / g2.lags.size()};
  mark_by_lag(data.array("g2", shape, by_lag(g2.values, shape[0]).data()));
  mark_by_lag(data.array("g2_derr", shape, by_lag(g2.errors, shape[0]).data()));
  std::vector<std::uint64_t> frames;
  std::vector<double> seconds;
  seconds.reserve(g2.lags.size());
  for (const std::uint64_t lag : g2.lags) {
    seconds.push_back(static_cast<double>(frames.emplace_back(lag * range.binning)) *
                      frame_time.value_or(no_value));
  }
  mark_by_lag(data.list("delay_difference", frames));
  if (frame_time) data.list("delay_time", seconds).attribute("units", "s");
}

void write_findings(const Node& entry, const XpcsSetting& setting, const DerivedResult& findings) {
  PageBudget budget;
  DerivedDatasets datasets(budget);
  make_xpcs_findings(entry, setting, datasets);
  datasets.put(findings);
  datasets.write_out();
}

void write_two_time(const Node& xpcs, PairCorrelator& correlator, std::size_t regions,
                    const FrameRange& range, CorrelationSizes sizes) {
  const Node group = xpcs.group("twotime", "NXdata");
  group.attribute("signal", "two_time_corr_func")
      .attribute("axes", std::vector<std::string>{".", "frame", "frame"});
  std::vector<std::uint64_t> frames(sizes.side);
  for (std::size_t i = 0; i < frames.size(); ++i) frames[i] = range.first + i * sizes.step * range.binning;
  group.list("frame", frames);
  PageBudget budget;
  PagedDataset maps(group, "two_time_corr_func", {hdf5_type<float>(), {sizes.side, sizes.side}, 1}, budget);
  maps.node().attribute("storage_mode", "one_array_q_first").attribute("baseline_reference", 1);
  maps.node()
      .attribute("time_origin_location", "upper_left")
      .attribute("populated_elements", "all")
      .attribute("units", "");
  for (std::size_t region = 0; region < regions; ++region) {
    const std::vector<float> map = correlator.two_time(region, sizes.step);
    maps.put(region, bytes_of(std::span(map)));
  }
}

}  // namespace

std::string correlate_file(const CorrelateOptions& options) {
  check_is_free(options.output);
  const StoredEvents stored(options.input);
  if (stored.dtype() == Dtype::float32)
    throw InputError("the events of {} are not whole counts; reduce the frames with photon_counting",
                     options.input);
  const FrameRange range(stored, options.first, options.last, options.binning);
  const XpcsConfig xpcs{.rings = options.rings,
                        .static_bins = to_u32(options.static_bins.value_or(stored.static_bins())),
                        .fit = options.fit};
  ReductionInfo description = info_with_regions(stored, options, xpcs);
  PixelBlocks blocks(description.regions);
  if (blocks.pixels.empty()) throw InputError("no pixel outside the masks is in a region");
  const CorrelationSizes sizes = sizes_of(range, options);
  check_budget(options, description.shape, range, blocks, sizes);

  const Device device(options.device);
  Profile profile;
  Queue queue(device, profile);
  StoredLists lists = lists_of(stored, range, device, profile);
  const std::vector<std::uint64_t> hot = review_pixels(lists, options, description, blocks);
  PairCorrelator correlator(queue, lists, blocks, sizes.length);
  lists = {};  // The device has them now.
  const G2 g2 = correlator.g2(sizes.lags);
  const std::optional<double> frame_time = options.frame_time ? options.frame_time : stored.frame_time();
  DerivedResult findings{.group = "xpcs/data"};
  findings.add("hot_pixels", hot);
  std::string table;
  if (options.fit) {
    const std::vector<DecayFit> fits =
        fit_decays(g2, blocks, *options.fit, static_cast<double>(range.binning) * frame_time.value_or(1));
    add_fit_arrays(findings, fits);
    table = fit_table(fits, description.regions, frame_time.has_value());
  }
  const std::uint64_t used =
      std::count(stored.present().begin() + range.first, stored.present().begin() + range.last, 1);
  write_new_hdf5(options.output, [&](const Node& root) {
    const Node entry = make_bare_entry(root);
    entry.attribute("default", "xpcs");
    entry.text("title", stored.text("title"));
    entry.text("start_time", stored.text("start_time"));
    const Node process = make_process(entry, "process");
    process.text("source", std::filesystem::absolute(options.input));
    process.list("frame_range", std::vector{range.first, range.last});
    process.number("frames_in_bin", range.binning);
    process.number("frames_used", used);
    process.flag("hot_pixels_left_out", options.leave_out_hot);
    const XpcsSetting setting{description, stored.text("title"), frame_time, stored.count_time(), xpcs};
    write_g2(make_xpcs_group(entry, setting), g2, range, frame_time);
    write_findings(entry, setting, findings);
    if (sizes.side > 0) write_two_time(entry.open("xpcs"), correlator, blocks.regions(), range, sizes);
  });
  return fmt::format("{}: {} regions and {} lags, from {} events of {} frames ({} left out), on {}{}",
                     options.output, blocks.regions(), sizes.lags, range.events, used,
                     range.last - range.first - used, device.info().status.name, table);
}

}  // namespace scatterd
