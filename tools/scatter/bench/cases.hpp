// The measurements of `scatter bench`. Each runs the daemon's own code, and throws if a result is wrong.
#pragma once

#include <map>

#include "scatterd/profile.hpp"
#include "tools/scatter/bench/fixture.hpp"

namespace scatterd {
class Device;
}

namespace scatterd::bench {

struct Setting {
  std::shared_ptr<Device> device;
  Config config;  ///< The fixture's, with what the user changed.
  double seconds;
  std::filesystem::path folder;  ///< For result files.
};

struct Measurement {
  /// "us" is the wall-clock time for each frame; "limit_us" that of the case's limit, if it has one.
  std::map<std::string, double> figures;
  std::vector<Profile::Summary> profile;
};

/// From batches in pinned memory to results on the host. The limit is the bare upload.
Measurement measure_pipeline(const Fixture& fixture, const Setting& setting);

/// From frames on the device to patterns on the host. The limit is reading the frames once.
Measurement measure_integration(const Fixture& fixture, const Setting& setting);

/// log(maximum(x, 1)) on frames that are on the device. The limit is a copy there.
Measurement measure_expression(const Fixture& fixture, const Setting& setting);

/// Building the matrix and laying it out, once; "us" is the whole time.
Measurement measure_matrix(const Fixture& fixture, const Setting& setting);

/// From so many raw `frames` in pinned memory to pixel-major lists on the host. The limit is the bare upload.
Measurement measure_pixel_lists(const Fixture& fixture, const Setting& setting, std::size_t frames);

/// From batches in pinned memory to events and live g2 of all pixels. The limit is the same without g2.
Measurement measure_live_g2(const Fixture& fixture, const Setting& setting);

/// The whole daemon, one frame a message over loopback TCP, publishing to a subscriber and writing. The limit
/// is a receiver that copies each message once.
Measurement measure_daemon(const Fixture& fixture, const Setting& setting, std::size_t inputs);

/// From a frame's arrival to its pattern's arrival at a subscriber, with frames coming at `rate`.
Measurement measure_latency(const Fixture& fixture, const Setting& setting, double rate);

/// Tries the sizes of the kernels' work-groups and tiles, prints their times, and stores the best.
void tune(const DeviceConfig& config, const std::filesystem::path& folder, double seconds);

}  // namespace scatterd::bench
