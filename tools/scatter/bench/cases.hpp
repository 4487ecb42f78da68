// The measurements of `scatter bench`. Each runs the daemon's own code, and throws if a result is wrong.
#pragma once

#include <functional>
#include <map>

#include "scatterd/columns.hpp"
#include "scatterd/patterns.hpp"
#include "scatterd/profile.hpp"
#include "tools/scatter/bench/fixture.hpp"

namespace scatterd {
class Device;
}

namespace scatterd::bench {

struct Setting {
  std::shared_ptr<Device> device;
  Config config;  ///< The fixture's config, with the user's changes.
  double seconds;
  std::filesystem::path folder;                    ///< Result files go here.
  PatternArrays cake_arrays = all_pattern_arrays;  ///< Those that `measure_pipeline` brings to the host.
  /// If it is set, `measure_pipeline` calls it with the values of each frame that it checks.
  std::function<void(const GroupResults& values, std::size_t row)> check_values;
};

struct Measurement {
  /// "us" is the wall-clock time for each frame. "limit_us" is that of the case's limit, if it has one: a
  /// simpler task that the case cannot beat.
  std::map<std::string, double> figures;
  std::vector<Profile::Summary> profile;
};

/// A case that makes its own data, so the Setting's config has only the batches that the user asks for. It
/// registers itself as a constant of its source file. Its figure "bytes" is the size of what takes "us".
struct OwnCase {
  OwnCase(const char* its_name, const char* its_limit, Measurement (*its_measure)(const Setting&)) noexcept;

  const char *name, *limit;
  Measurement (*measure)(const Setting&);
};

/// Times the way from batches in pinned memory to results on the host. The limit is the bare upload.
Measurement measure_pipeline(const Fixture& fixture, const Setting& setting);

/// Times the way from frames on the device to patterns on the host. The limit is reading the frames once.
Measurement measure_integration(const Fixture& fixture, const Setting& setting);

/// Times log(maximum(x, 1)) on frames that are on the device. The limit is a copy on the device.
Measurement measure_expression(const Fixture& fixture, const Setting& setting);

/// Times building the matrix and laying it out, once. "us" is the whole time.
Measurement measure_matrix(const Fixture& fixture, const Setting& setting);

/// Times the way from `frames` raw frames in pinned memory to pixel-major lists on the host. The limit is the
/// bare upload.
Measurement measure_pixel_lists(const Fixture& fixture, const Setting& setting, std::size_t frames);

/// Times the way from batches in pinned memory to events and live g2 of all pixels. The limit is the same
/// without g2.
Measurement measure_live_g2(const Fixture& fixture, const Setting& setting);

/// Times the whole daemon, which gets one frame a message over loopback TCP, publishes to a subscriber and
/// writes a file. The limit is a receiver that copies each message once.
Measurement measure_daemon(const Fixture& fixture, const Setting& setting, std::size_t inputs);

/// Times the way from a frame's arrival to its pattern's arrival at a subscriber, with frames coming at
/// `rate`.
Measurement measure_latency(const Fixture& fixture, const Setting& setting, double rate);

/// Tries the sizes of the kernels' work-groups and tiles, prints their times, and stores the best.
void tune(const DeviceConfig& config, const std::filesystem::path& folder, double seconds);

}  // namespace scatterd::bench
