// Simulated experiments whose answer is known. Unlike a workload's frames, each of theirs shows another state
// of the sample.
#pragma once

#include <functional>
#include <map>

#include "proto/json.hpp"
#include "scatterd/messages.hpp"
#include "tools/scatter/simulation/workloads.hpp"

namespace scatterd {

/// Mean counts against q in 1/nm, for a pixel whose solid angle and polarization factor are 1.
using Curve = std::function<double(double q)>;

using EncodedFrames = std::vector<std::vector<std::uint8_t>>;

/// What one frame shows, and what is measured beside it.
struct Exposure {
  Curve curve;
  double monitor = no_value;
  std::vector<double> values;  ///< One for each of Sample::value_names.
  std::function<double(std::size_t pixel)>
      image;  ///< If it is set, it gives the mean counts in place of `curve`.
};

struct SampleSeries {
  std::string name;
  std::uint64_t length = 0;
  std::function<Exposure(std::uint64_t id)> exposure;  ///< Any thread may call it.
  std::function<bool(std::uint64_t id)> is_lost;       ///< If it is set, such frames are not sent.
};

/// How the sample `ct` is scanned.
struct ScanOptions {
  std::uint64_t points = 41, lines = 60;
  double turn = 180;  ///< In degrees.
  bool snake = false, line_series = false;
  double lose = 0;                    ///< The share of the frames that are lost.
  double jitter = 0;                  ///< The most that a position is off, in steps.
  std::optional<std::uint64_t> redo;  ///< This line has a weak beam at first, and is done again.

  bool operator==(const ScanOptions&) const = default;
};

struct SampleOptions {
  std::uint32_t side = 512;             ///< The frames' rows and columns. The angles do not depend on it.
  std::optional<std::uint64_t> frames;  ///< The length of each series.
  std::uint64_t seed = 0;
  ScanOptions scan;
};

struct Sample {
  Workload detector;                 ///< Only its name, format and geometry count.
  std::vector<std::uint8_t> shadow;  ///< Empty, or 1 for each pixel that a beam stop hides.
  std::vector<std::string> value_names;
  std::vector<SampleSeries> series;
  nlohmann::ordered_json settings;           ///< A JSON merge patch for a workload's config.
  std::map<std::string, std::string> files;  ///< The content of the files that `settings` names.
  std::string calibrant = "LaB6";            ///< A standard whose rings suit the detector.
  std::string truth;                         ///< What the analysis should find, as lines of text.
};

std::vector<std::string> sample_names();

/// Throws InputError, listing the known names.
Sample sample_named(std::string_view name, const SampleOptions& options);

Sample film_sample(const SampleOptions& options);
Sample ramp_sample(const SampleOptions& options);
Sample saxs_sample(const SampleOptions& options);
Sample ct_sample(const SampleOptions& options);

/// Where an untilted square detector, 76.8 mm wide, stands. Lengths are in metres.
struct Station {
  double distance, wavelength;
  double beam_row, beam_column;  ///< As shares of the detector's width.
};

Workload square_detector(std::string name, std::uint32_t side, const Station& station);

/// Gives the encoded frames of each series. They are Poisson counts about the curve at each pixel's centre,
/// times the pixel's solid angle and polarization factor.
std::vector<EncodedFrames> sample_frames(const Sample& sample, std::uint64_t seed);

}  // namespace scatterd
