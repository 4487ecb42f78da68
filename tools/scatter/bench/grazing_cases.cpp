// A grazing-incidence map, beside a cake with as many bins.
#include "tools/scatter/bench/cases.hpp"

namespace scatterd::bench {
namespace {

// tools/benchmark/topics/grazing.py asks pyFAI for the same map.
constexpr std::uint32_t first_bins = 1000, second_bins = 360;
constexpr Grazing grazing{.incidence_deg = 0.2};

Fixture fixture_with(const Binning& binning, const Setting& setting) {
  return {with_encoding(workload_named("powder"), Encoding::bslz4),
          IntegrationConfig{.name = "q", .binning = binning}, false, setting.folder};
}

Measurement measure_intensity(const Fixture& fixture, Setting setting) {
  const BatchConfig batch = setting.config.batch;
  setting.config = fixture.config();
  setting.config.batch = batch;
  setting.cake_arrays = arrays_named({"intensity"});
  return measure_pipeline(fixture, setting);
}

Measurement measure(const Setting& setting) {
  // The frames take long to make, so all rounds share them.
  static const Fixture map = fixture_with({.bins = first_bins,
                                           .unit = "qip_nm^-1",
                                           .split = Split::no,
                                           .second_axis = SecondAxis{"qoop_nm^-1", second_bins},
                                           .grazing = grazing},
                                          setting);
  static const Fixture cake =
      fixture_with({.bins = first_bins, .split = Split::no, .azimuth_bins = second_bins}, setting);
  Measurement measurement = measure_intensity(map, setting);
  measurement.figures["limit_us"] = measure_intensity(cake, setting).figures.at("us");
  measurement.figures["bytes"] = map.mean_bytes();
  return measurement;
}

const OwnCase grazing_map("grazing-map", "a cake of its size", measure);

}  // namespace
}  // namespace scatterd::bench
