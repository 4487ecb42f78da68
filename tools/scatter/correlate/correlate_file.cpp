#include "tools/scatter/correlate/correlate_file.hpp"

#include <cmath>

#include "daemon/calibration/bins.hpp"
#include "daemon/outputs/nexus/derived_groups.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/correlate/pairs.hpp"
#include "tools/scatter/new_hdf5_file.hpp"

namespace scatterd {
namespace {

ReductionInfo info_with_regions(const StoredEvents& stored, const CorrelateOptions& options) {
  ReductionInfo description = stored.description();
  std::vector<std::uint8_t> mask(description.shape.pixels());
  for (const std::uint32_t pixel : description.masked_pixels) mask[pixel] = 1;
  Calibration calibration;
  if (options.rings) {
    if (description.poni_text.empty())
      throw InputError("{} has no geometry for rings; give --regions", options.input);
    calibration.geometry =
        parse_poni(description.poni_text, std::filesystem::path(options.input).parent_path());
    description.wavelength = calibration.geometry->wavelength;
    description.beam_centre = beam_centre(*calibration.geometry);
  } else if (!options.regions.empty() || description.regions.count == 0) {
    Image labels = options.regions.empty() ? Image{description.shape, std::vector<float>(mask.size(), 1)}
                                           : read_image(options.regions);
    calibration.images["xpcs_regions"] = std::make_shared<CorrectionImage>(
        CorrectionImage{"the regions " + options.regions, std::move(labels)});
    calibration.check_shape(description.shape, "a frame of " + options.input);
  } else {
    return description;
  }
  description.regions = regions_for({.rings = options.rings}, calibration, description.shape, mask);
  return description;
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
  const double sums =
      mib(32.0 * static_cast<double>(blocks.count() + blocks.regions()) * (1.0 * sizes.length + sizes.lags));
  const double map = mib(20.0 * sizes.side * sizes.side);
  if (lists + sums + map <= static_cast<double>(options.memory_mb)) return;
  throw InputError(
      "the job takes {} MiB, past --memory-mb {}: {} for {} events (take fewer frames with --first and "
      "--last), {} for the "
      "sums (raise --bin, lower --max-lag or take fewer regions) and {} for a two-time map (lower "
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
  const ReductionInfo description = info_with_regions(stored, options);
  const PixelBlocks blocks(description.regions);
  if (blocks.pixels.empty()) throw InputError("no pixel outside the masks is in a region");
  const CorrelationSizes sizes = sizes_of(range, options);
  check_budget(options, description.shape, range, blocks, sizes);

  const Device device(options.device);
  Profile profile;
  Queue queue(device, profile);
  PairCorrelator correlator(queue, lists_of(stored, range, device, profile), blocks, sizes.length);
  const G2 g2 = correlator.g2(sizes.lags);
  const std::optional<double> frame_time = options.frame_time ? options.frame_time : stored.frame_time();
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
    write_g2(make_xpcs_group(entry, {description, stored.text("title"), frame_time, stored.count_time()}), g2,
             range, frame_time);
    if (sizes.side > 0) write_two_time(entry.open("xpcs"), correlator, blocks.regions(), range, sizes);
  });
  return fmt::format("{}: {} regions and {} lags, from {} events of {} frames ({} left out), on {}",
                     options.output, blocks.regions(), sizes.lags, range.events, used,
                     range.last - range.first - used, device.info().status.name);
}

}  // namespace scatterd
