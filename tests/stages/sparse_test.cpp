#include <hwy/targets.h>

#include <catch2/catch.hpp>

#include "daemon/calibration/bins.hpp"
#include "daemon/calibration/corrections.hpp"
#include "daemon/pipeline/batch_worker.hpp"
#include "daemon/pipeline/series_planner.hpp"
#include "daemon/stages/sparse/sparse_stage.hpp"
#include "tests/reference/reduction.hpp"
#include "tests/support/rig.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd::test {
namespace {

using MakeStage = std::unique_ptr<const SparseStage> (*)(PlanInputs&);

/// Every kind of sparse stage passes the same tests.
const std::vector<std::pair<const char*, MakeStage>> kinds{{"native", make_native_sparse_stage},
                                                           {"device", make_device_sparse_stage}};

const std::string poni =
    "PixelSize1: 1e-4\nPixelSize2: 1e-4\nDistance: 0.05\nPoni1: 0.004\nPoni2: 0.01\nWavelength: 1e-10\n"
    "Rot1: 0.1\nRot2: 0\nRot3: 0\n";

/// What one frame gave.
struct Outcome {
  FrameState state;
  std::string error;
  std::vector<std::vector<float>> curves;  ///< The six arrays of each integration.
  std::vector<std::uint32_t> pixels, counts;
  bool left_out = false;
  bool operator==(const Outcome&) const = default;
};

/// A config and a calibration with a random mask and dark, and a plan for them with one kind of sparse stage.
struct SparseRig {
  SparseRig(MakeStage make, FrameFormat given, const Validity& validity,
            const std::optional<EventsConfig>& events, std::mt19937& random)
      : format(given), device(*devices().front()) {
    config.integrations = {
        {.name = "q", .binning = {.bins = 150}, .errors = ErrorModel::poisson, .empty = -5},
        {.name = "t",
         .binning = {.bins = 9, .unit = "2th_deg", .split = Split::no},
         .errors = ErrorModel::poisson,
         .empty = -5}};
    config.events = events;
    config.limits.memory_mb = 64;  // So a bright frame's events do not fit one block of results.
    calibration = {
        .geometry = parse_poni(poni, "."), .geometric = {.solid_angle = true}, .validity = validity};
    Image mask_image{format.shape}, dark{format.shape};
    for (std::size_t i = 0; i < format.shape.pixels(); ++i) {
      mask_image.values.push_back(random() % 20 == 0 ? 1 : 0);
      dark.values.push_back(static_cast<float>(random() % 100) / 1000);
    }
    calibration.images["mask"] =
        std::make_shared<CorrectionImage>(CorrectionImage{"mask", mask_image, random()});
    calibration.images["dark"] = std::make_shared<CorrectionImage>(CorrectionImage{"dark", dark, random()});
    mask = combined_mask(calibration, format.shape);

    limits.emplace(config, device.info());
    inputs.emplace(config, device, calibration, format.shape, limits->result_bytes, profile, PlanParts());
    Plan made = make_plan({config, device}, *inputs);
    made.shortcut = make(*inputs);
    REQUIRE(made.shortcut);
    made.shortcut_steps = {made.shortcut.get()};
    plan = std::make_shared<Plan>(std::move(made));
    worker.emplace(device, *limits, profile);
  }

  /// Reduces the streams as one batch. Frame `i` has the monitor `i + 1`, counted from `first`.
  std::vector<Outcome> reduce(std::span<const Stream> streams, std::size_t first = 0) {
    Batch batch{.spec = {plan, calibration.validity, format, streams.size(), false, true}};
    std::size_t bytes = 0;
    for (const Stream& stream : streams) bytes += padded(stream.size());
    batch.slot = std::make_shared<Pinned>(device, bytes);
    std::size_t offset = 0;
    for (const Stream& stream : streams) {
      batch.members.emplace_back();
      EncodedFrame& encoded =
          batch.encoded.emplace_back(EncodedFrame{.offset = offset, .monitor = static_cast<float>(++first)});
      if (!stream.empty())
        load_encoded(
            format, stream.size(), [&](auto place) { copy_bytes(stream, place.data()); }, batch.slot->data(),
            encoded);
      offset += padded(stream.size());
    }
    std::vector<Outcome> outcomes;
    worker->reduce(batch, [&](const BatchResults& reduced) {
      const SeriesResults results{.groups = reduced.groups};
      for (const auto& [frame, state, row, bad_monitor] : reduced.frames) {
        Outcome& outcome = outcomes.emplace_back(Outcome{state, frame.error});
        const auto append = [&, at = row]<class T>(std::vector<T>& to, std::string_view group,
                                                   std::string_view column) {
          std::ranges::copy(results.column(group, column).cell<T>(at), std::back_inserter(to));
        };
        if (config.events) {
          append(outcome.pixels, "events", "pixels");
          append(outcome.counts, "events", "counts");
          outcome.left_out = results.column("events", "left_out").number(row) != 0;
        }
        if (state != FrameState::done) continue;
        for (const IntegrationConfig& integration : config.integrations) {
          outcome.curves.emplace_back();
          for (const Column& column : results.find(integration.name)->group->columns)
            append(outcome.curves.back(), integration.name, column.name);
        }
      }
    });
    return outcomes;
  }

  void require_reference(const Outcome& outcome, const Stream& frame, double monitor) const {
    REQUIRE(outcome.state == FrameState::done);
    const std::vector<double> values = values_of(frame, format.dtype);
    const EventsConfig events = config.events.value_or(EventsConfig{.threshold = 1e30});
    std::vector<std::uint32_t> pixels = reference::event_pixels(values, format.dtype, calibration.validity,
                                                                mask, events.threshold),
                               counts;
    const bool too_many =
        static_cast<double>(pixels.size()) > events.max_fill.value_or(1) * static_cast<double>(values.size());
    if (too_many) pixels.clear();
    counts.reserve(pixels.size());
    for (const std::uint32_t pixel : pixels) counts.push_back(static_cast<std::uint32_t>(values[pixel]));
    REQUIRE((outcome.left_out == too_many && outcome.pixels == pixels && outcome.counts == counts));

    const reference::Corrections with{calibration.validity, calibration.images.at("dark")->image.values,
                                      normalization_of(calibration, format.shape), monitor, -5};
    for (std::size_t i = 0; i < config.integrations.size(); ++i) {
      const Matrix matrix = matrix_for(config.integrations[i], calibration, format.shape, mask, 1 << 24);
      for (std::size_t bin = 0; bin < matrix.bins(); ++bin) {
        const std::array<double, 6> want = reference::bin_of(matrix, bin, values, format.dtype, with);
        // The dark cancels some of the signal, so the signal's error goes by the size of the terms.
        const double terms = std::abs(want[2]) + 0.1 * want[5];
        const std::array<double, 6> scale{
            want[5] == 0 ? 0 : terms / want[4], want[1], terms, want[3], want[4], want[5]};
        for (std::size_t array = 0; array < 6; ++array) {
          const double got = outcome.curves[i][array * matrix.bins() + bin];
          if (!(std::abs(got - want.at(array)) <= 5e-7 * std::abs(scale.at(array))))
            FAIL("integration " << i << ", bin " << bin << ", array " << array << ": " << got << ", not "
                                << want.at(array));
        }
      }
    }
  }

  FrameFormat format;
  const Device& device;
  Config config;
  Calibration calibration;
  std::vector<std::uint8_t> mask;
  Profile profile;
  std::optional<BatchLimits> limits;
  std::optional<PlanInputs> inputs;
  std::shared_ptr<const Plan> plan;
  std::optional<BatchWorker> worker;
};

TEST_CASE("the sparse route equals the float64 reference at any fill, and in any batch",
          "[kernels][sparse]") {
  const auto& [kind, make] = kinds.at(GENERATE(range(std::size_t{0}, kinds.size())));
  const bool with_events = GENERATE(true, false);  // Without events, a CPU takes bright frames side by side.
  const Encoding encoding = GENERATE(Encoding::bslz4, Encoding::events);
  std::mt19937 random(3);
  for (const Dtype dtype : std::span(all_dtypes).first(6)) {
    const auto index = static_cast<std::size_t>(dtype);
    const std::size_t block_bytes = std::array<std::size_t, 6>{8192, 200, 8192, 1 << 17, 8192, 96}.at(index);
    CAPTURE(kind, with_events, name_of(encoding), name_of(dtype), block_bytes);
    const FrameFormat format{{259, 257}, dtype, encoding};  // Its last three pixels are in no block.
    const Validity validity = index % 3 == 0 ? Validity{.saturation = 90, .dummy = 7, .delta_dummy = 1}
                                             : Validity{.markers = index != 5};
    std::optional<EventsConfig> events;
    if (with_events) events = {index == 1 ? 2.5 : 1, index == 3 ? std::optional(0.05) : std::nullopt};
    SparseRig rig(make, format, validity, events, random);

    const double greatest = with_type(dtype, []<class T>(T) { return std::numeric_limits<T>::max() - 1.0; });
    std::vector<double> single_photons(format.shape.pixels());
    for (double& value : single_photons) value = random() % 100 == 0 ? 1 : 0;
    single_photons.back() = 2;
    std::vector<double> any_counts(format.shape.pixels());
    for (double& value : any_counts)
      value = std::floor(std::pow(greatest, std::uniform_real_distribution()(random)));
    // Like a detector's gaps, these pixels have the same bit in all planes, or in all but the lowest.
    std::vector<double> stripes(format.shape.pixels()), photons_and_stripes = single_photons;
    const double all_ones =
        with_type(dtype, []<class T>(T) { return static_cast<double>(static_cast<T>(-1)); });
    for (std::size_t i = 0; i < stripes.size(); ++i) {
      if (i % 257 < 3 || i % 4093 == 0)
        photons_and_stripes[i] = (stripes[i] = all_ones) - static_cast<double>(i % 2);
    }
    const std::vector<Stream> frames{pixels_of(single_photons, dtype),
                                     pixels_of(stripes, dtype),
                                     pixels_of(photons_and_stripes, dtype),
                                     pixels_of(any_counts, dtype),
                                     random_counts(random, format, 0, 0),
                                     random_counts(random, format, 0.01, 0.001),
                                     pixels_of(std::vector(format.shape.pixels(), greatest), dtype),
                                     random_counts(random, format, 0.3, 0.3),
                                     random_counts(random, format, 0, 1)};
    std::vector<Stream> streams;
    streams.reserve(frames.size());
    for (const Stream& frame : frames) streams.push_back(encode_frame(format, frame, block_bytes));
    const std::vector<Outcome> together = rig.reduce(streams);
    for (std::size_t i = 0; i < frames.size(); ++i) {
      CAPTURE(i);
      rig.require_reference(together.at(i), frames[i], static_cast<double>(i + 1));
      REQUIRE((rig.reduce(std::span(streams).subspan(i, 1), i).at(0) == together[i]));
    }
  }
}

TEST_CASE("bright frames are right with every kind of vector that this processor has", "[kernels][sparse]") {
  std::mt19937 random(5);
  const FrameFormat format{{259, 257}, Dtype::uint32, Encoding::bslz4};
  SparseRig rig(make_native_sparse_stage, format, {}, std::nullopt, random);
  std::vector<Stream> frames, streams;
  for (std::size_t i = 0; i < 17; ++i) {
    std::vector<double> counts(format.shape.pixels());
    for (double& count : counts) count = static_cast<double>(random() % (2U << i));
    streams.push_back(encode_frame(format, frames.emplace_back(pixels_of(counts, format.dtype))));
  }
  const std::shared_ptr<void> restore(nullptr, [](void*) { hwy::SetSupportedTargetsForTest(0); });
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    CAPTURE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    const std::vector<Outcome> outcomes = rig.reduce(streams);
    for (const std::size_t i : {0, 7, 15, 16})
      rig.require_reference(outcomes.at(i), frames[i], static_cast<double>(i + 1));
  }
}

TEST_CASE("on the sparse route a damaged frame fails alone, if the host's decoder refuses it",
          "[kernels][sparse]") {
  const auto& [kind, make] = kinds.at(GENERATE(range(std::size_t{0}, kinds.size())));
  CAPTURE(kind);
  std::mt19937 random(4);
  const FrameFormat format{{256, 256}, Dtype::uint16, Encoding::bslz4};
  const bool bright = GENERATE(false, true);
  SparseRig rig(make, format, {}, bright ? std::nullopt : std::optional(EventsConfig()), random);
  const Stream good = encode_frame(format, random_counts(random, format, bright ? 0.02 : 0.003, 0));
  REQUIRE(bright == (8 * good.size() > format.shape.pixels()));
  std::vector<Stream> streams{good, {}};
  const std::vector<EncodedBlock> blocks = codec_of(format.encoding).index(format, good);
  for (const EncodedBlock& block : blocks)
    streams.emplace_back(good).at(block.source + random() % block.source_bytes) ^= 0xF0;
  streams.push_back(good);

  const std::vector<Outcome> outcomes = rig.reduce(streams);
  CHECK(outcomes.at(1).state == FrameState::corrupt);
  std::size_t refused = 0;
  for (std::size_t i = 0; i < streams.size(); ++i) {
    if (i == 1) continue;
    CAPTURE(i);
    if (outcomes.at(i).state == FrameState::done) {
      rig.require_reference(outcomes[i], decode_frame(format, streams[i]), static_cast<double>(i + 1));
      continue;
    }
    ++refused;
    CHECK(streams[i] != good);
    CHECK(outcomes[i].error == fmt::format("block {} of the bslz4 stream is corrupt", i - 2));
    CHECK(outcomes[i].pixels.empty());
  }
  CHECK(refused > 2);
}

TEST_CASE("a frame takes the sparse route by its own format and size, if no stage needs dense frames",
          "[kernels]") {
  const Scratch folder;
  folder.write("a.poni", poni);
  const auto takes = [&](const std::string& settings, FrameFormat format, std::size_t bytes) {
    Profile profile;
    const Config config =
        parse_config(R"({"geometry": "a.poni", "events": {})" + settings + "}", folder.path());
    SeriesPlanner planner(
        std::make_shared<Planner>(config, std::vector<const Device*>{devices().front().get()}, profile));
    return planner.spec_for(0, format, bytes).takes_shortcut;
  };
  const FrameFormat format{{256, 256}, Dtype::uint16, Encoding::bslz4};
  CHECK(takes("", format, 8192));
  CHECK(takes(R"(, "integrations": [{"name": "q", "bins": 99, "windows": [{"name": "w", "range": [1, 9]}]}])",
              format, 999));
  CHECK(takes("", {format.shape, Dtype::uint16, Encoding::events}, 99999));
  CHECK_FALSE(takes("", format, 8193));
  CHECK_FALSE(takes("", {format.shape, Dtype::float32, Encoding::bslz4}, 999));
  CHECK_FALSE(takes("", {format.shape, Dtype::uint16, Encoding::lz4}, 999));
  for (const char* settings :
       {R"(, "corrections": {"dummy": 0})", R"(, "scalars": [{"name": "n"}])", R"(, "images": {})",
        R"(, "integrations": [{"name": "q", "bins": 9, "azimuth_bins": 4}])",
        R"(, "integrations": [{"name": "q", "bins": 9, "sigma_clip": {}}])",
        R"(, "integrations": [{"name": "q", "bins": 5000}])"}) {
    CAPTURE(settings);
    CHECK_FALSE(takes(settings, format, 999));
  }
}

}  // namespace
}  // namespace scatterd::test
