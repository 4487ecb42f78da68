// The daemon's settings. config/config.schema.json describes each key; paths here are absolute.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "binning.hpp"
#include "messages.hpp"

namespace scatterd {

class Crystal;
struct StoredBackground;

/// What the engine has read from a file that the config names. No key sets it.
template <class T>
struct Loaded {
  std::shared_ptr<const T> content;
  std::uint64_t checksum = 0;

  bool operator==(const Loaded& other) const { return checksum == other.checksum; }
};

enum class DeviceType : std::uint8_t { automatic, gpu, cpu };

struct DeviceConfig {
  DeviceType type = DeviceType::automatic;
  std::string name;  ///< Part of the device's name, in any letter case.
  std::optional<std::uint32_t> platform;
  std::optional<std::uint32_t> index;  ///< Within the platform if one is given, else among all devices.
  double timeout_s = 60;               ///< A batch that takes longer means that the device hangs.
  /// Chooses among the devices that meet all this, modulo their number. No key sets it; ranks do.
  std::uint32_t turn = 0;

  bool operator==(const DeviceConfig&) const = default;
};

struct Endpoint {
  std::string address;
  bool bind = false;

  bool operator==(const Endpoint&) const = default;
};

struct InputConfig {
  /// All inputs that are not native must have one protocol and one `channel`.
  Protocol protocol = Protocol::native;
  Endpoint endpoint;
  std::string channel;
  /// Says whether it uses the keys of `access`. By default a native input does, and a detector's does not.
  std::optional<bool> curve;
  /// An input that binds divides its share of the memory among so many senders. The default is 16 if the
  /// frames' shape is known, and else 1.
  std::optional<std::uint32_t> senders;

  bool operator==(const InputConfig&) const = default;
};

struct CorrectionsConfig {
  std::string mask, dark, flat, absorption, variance;  ///< Image files, or empty.
  bool solid_angle = true;
  bool absolute_solid_angle = false;
  bool monitor = false;  ///< Every frame must have a monitor.
  std::optional<double> polarization;
  std::optional<double> dummy;
  double delta_dummy = 0;
  bool invalid_markers = true;      ///< Leave out negative and all-ones pixels of integer frames.
  bool detector_flat = false;       ///< Apply a flat field that the detector sent and has not applied.
  double least_monitor = 0;         ///< A monitor below this is bad.
  std::optional<bool> flip_mask;    ///< The mask's file has its rows in reverse order.
  double normalization_factor = 1;  ///< Divides every intensity.
  /// If the key `mask` is a list, these are its files after the first.
  std::vector<std::string> further_masks;

  bool operator==(const CorrectionsConfig&) const = default;
};

/// The kernels know these numbers.
enum class ErrorModel : std::uint8_t { none, poisson, azimuthal, hybrid, variance };

/// How the matrix is stored on the device. A config cannot choose `rows`; statistics always use it.
enum class MatrixLayout : std::uint8_t { automatic, csr, lut, rows };

struct SigmaClipConfig {
  double threshold = 5;
  std::uint32_t cycles = 5;
  bool chauvenet = true;

  bool operator==(const SigmaClipConfig&) const = default;
};

struct MedianConfig {
  std::array<double, 2> quantiles{0.5, 0.5};

  bool operator==(const MedianConfig&) const = default;
};

/// The area under a curve between two radial positions.
struct WindowConfig {
  std::string name;
  std::array<double, 2> range{};
  bool subtract_baseline = false;

  bool operator==(const WindowConfig&) const = default;
};

/// The kernels know these numbers.
enum class FitModel : std::uint8_t { gaussian, lorentzian, pseudo_voigt, guinier };

/// What is known of one parameter of a peak before the fit.
struct ParameterConfig {
  std::optional<double> fixed, min, max;

  bool operator==(const ParameterConfig&) const = default;
};

/// One peak on a linear background, or Guinier's law. Peaks whose ranges overlap are fitted together.
struct FitConfig {
  std::string name;
  FitModel model = FitModel::pseudo_voigt;
  std::optional<std::array<double, 2>> range;  ///< A peak needs it.
  ParameterConfig center, fwhm, area, eta;     ///< `eta` is the Lorentzian's share of the area.
  double max_qrg = 1.3;                        ///< Guinier's range ends where q Rg reaches this.

  bool operator==(const FitConfig&) const = default;
};

struct PhaseConfig {
  std::string name;
  std::filesystem::path cif;
  double max_strain = 0.03;  ///< The cell's lengths are sought within this share of the CIF's.
  Loaded<Crystal> crystal;

  bool operator==(const PhaseConfig&) const = default;
};

/// A constant, or the name of one of each frame's values.
using Factor = std::variant<double, std::string>;

/// Gives absolute_scale / thickness * (curve / transmission - scale * background / its transmission).
struct BackgroundConfig {
  std::vector<std::filesystem::path> files;  ///< Result files, whose frames are pooled.
  std::string series;  ///< Instead of files: a pattern for the name of an earlier series.
  double scale = 1, absolute_scale = 1;
  Factor transmission = 1.0, thickness = 1.0;
  /// If this is absent and `transmission` names a value, the background's frames must have that value too.
  std::optional<double> background_transmission;
  Loaded<StoredBackground> stored;

  bool operator==(const BackgroundConfig&) const = default;
};

/// What a sink takes of an integration.
struct OutputConfig {
  std::vector<std::string> arrays;  ///< Empty for all arrays of the integration.
  std::uint64_t every = 1;          ///< It takes the ids that are a multiple of this; with 0, none.

  bool takes(std::uint64_t id) const { return every > 0 && id % every == 0; }

  bool operator==(const OutputConfig&) const = default;
};

enum class SimilarityTest : std::uint8_t { cormap, chi2 };

/// A frame is left out of an average if noise would explain its difference less often than `probability`.
struct RejectConfig {
  SimilarityTest test = SimilarityTest::cormap;
  double probability = 0.01;
  std::optional<std::array<double, 2>> range;

  bool operator==(const RejectConfig&) const = default;
};

struct AverageConfig {
  std::uint64_t frames = 0;  ///< The frames in each group; 0 for no groups.
  bool series = true;
  std::optional<RejectConfig> reject;

  bool operator==(const AverageConfig&) const = default;
};

struct IntegrationConfig {
  std::string name;
  Binning binning;
  ErrorModel errors = ErrorModel::none;
  double empty = 0;  ///< Intensity and sigma of a bin with no valid pixel.
  MatrixLayout layout = MatrixLayout::automatic;
  bool poisson_floor = true;  ///< A pixel's variance is at least 1, as in pyFAI.
  std::string regions;        ///< An image of labels that replaces the geometry's bins.
  std::string matrix;         ///< An .npz file with a matrix that replaces them.
  std::optional<SigmaClipConfig> sigma_clip;
  std::optional<MedianConfig> median;
  std::vector<WindowConfig> windows;
  std::optional<AverageConfig> average;
  OutputConfig write, publish;
  std::optional<BackgroundConfig> background;
  std::vector<FitConfig> fits;
  std::vector<PhaseConfig> phases;
  std::optional<std::array<double, 2>> phase_range;  ///< The part of the curve that the phases are fitted to.

  bool needs_geometry() const { return regions.empty() && matrix.empty(); }
  AverageConfig averages() const { return average.value_or(AverageConfig{0, false}); }

  bool operator==(const IntegrationConfig&) const = default;
};

/// Only pixels that stand out from the background of their bin are events.
struct PeaksConfig {
  std::string integration;
  double sigmas = 3;

  bool operator==(const PeaksConfig&) const = default;
};

struct EventsConfig {
  double threshold = 1;  ///< Above 0.
  std::optional<double> max_fill;
  std::optional<PeaksConfig> peaks;

  bool operator==(const EventsConfig&) const = default;
};

/// A name that expressions can use: an image, or else a constant.
struct OperandConfig {
  std::string name, image;
  double value = 0;

  bool operator==(const OperandConfig&) const = default;
};

/// An expression, or else a user's kernel.
struct OperationConfig {
  std::string expression;
  std::filesystem::path file;
  std::string kernel = "operate";

  bool operator==(const OperationConfig&) const = default;
};

/// The kernels know these numbers.
enum class Statistic : std::uint8_t { sum, min, max, mean };

struct ScalarConfig {
  std::string name, expression = "x";
  Statistic statistic = Statistic::sum;

  bool operator==(const ScalarConfig&) const = default;
};

struct PhotonsConfig {
  std::string dark;
  double adu_per_photon = 1;
  std::optional<double> threshold;  ///< Half a photon if absent.

  bool operator==(const PhotonsConfig&) const = default;
};

struct ImagesConfig {
  std::uint64_t every = 1;  ///< With `sum` it may be 0, which sums the whole series.
  bool sum = false, write = true, publish = true;

  bool operator==(const ImagesConfig&) const = default;
};

struct LateValuesConfig {
  std::vector<std::string> names;
  double timeout_s = 5;

  bool operator==(const LateValuesConfig&) const = default;
};

enum class DecayModel : std::uint8_t { exponential, stretched };

/// Fits baseline + contrast * exp(-2 * (rate * time)^stretch) to each region's g2.
struct DecayFitConfig {
  DecayModel model = DecayModel::exponential;
  std::optional<double> baseline;  ///< It is fixed to this, if given.

  bool operator==(const DecayFitConfig&) const = default;
};

struct XpcsConfig {
  std::string regions;
  std::optional<Binning> rings;  ///< Rings of the geometry, used instead of `regions`.
  std::uint32_t levels = 16;
  std::uint32_t window = 128;
  std::optional<double> frame_time;
  double publish_s = 1;
  /// Each region is cut into so many static bins, and each pixel is divided by the mean of its own.
  std::uint32_t static_bins = 1;
  double hot_factor = 10;  ///< A pixel that is so many times brighter than its neighbours is hot.
  std::optional<DecayFitConfig> fit;

  std::optional<double> frame_time_or(std::optional<double> announced) const {
    return frame_time ? frame_time : announced;
  }

  bool operator==(const XpcsConfig&) const = default;
};

/// One axis of a scan's grid.
struct ScanAxisConfig {
  std::string value;              ///< Frames are placed by this value, or by their ids if it is empty.
  std::vector<double> positions;  ///< Its points, in the order in which they are visited.

  bool operator==(const ScanAxisConfig&) const = default;
};

struct ScanConfig {
  ScanAxisConfig fast, slow;
  bool snake = false;  ///< Frames that are placed by their ids go backwards on every other line.
  /// Each series is one line. If this is absent, the length that a series announces decides.
  std::optional<bool> series_are_lines;

  bool operator==(const ScanConfig&) const = default;
};

/// The filters of scikit-image's `iradon`.
enum class ProjectionFilter : std::uint8_t { ramp, shepp_logan, cosine, hamming, hann };

struct TomographyConfig {
  std::string integration;
  std::optional<double> center;  ///< The axis' place in the translation; it is found from the data if absent.
  bool rotation_is_fast = false;
  ProjectionFilter filter = ProjectionFilter::ramp;

  bool operator==(const TomographyConfig&) const = default;
};

/// Sparse frames take a GPU so little time that 32 of them would leave it waiting for the host.
inline constexpr std::uint32_t usual_sparse_frames = 64;

struct BatchConfig {
  std::uint32_t frames = 32;  ///< 1 to 4096.
  double timeout_ms = 5;
  std::optional<std::uint32_t> in_flight;  ///< 1 to 16; the default suits the device.
  /// Replaces `frames` on a GPU's sparse route. A config file sets it by leaving `frames` out.
  std::optional<std::uint32_t> sparse_frames;

  bool operator==(const BatchConfig&) const = default;
};

struct SeriesConfig {
  double grace_s = 2;
  double silence_s = 3600;

  bool operator==(const SeriesConfig&) const = default;
};

struct LimitsConfig {
  std::uint64_t id_jump = 10'000'000;
  std::uint64_t memory_mb = 2048;  ///< Host memory, in MiB.
  std::uint64_t message_mb = 512;  ///< One part of a message, in MiB.
  std::uint64_t pixels = std::uint64_t{1} << 26;
  std::uint64_t open_series = 64;
  std::uint64_t matrix_entries = 500'000'000;  ///< At most 2^31.

  bool operator==(const LimitsConfig&) const = default;
};

struct PublishConfig {
  std::string bind;

  bool operator==(const PublishConfig&) const = default;
};

/// What becomes of a frame for which the pipeline has no room.
enum class Overload : std::uint8_t { wait, shed };

struct WriteConfig {
  std::filesystem::path directory;
  bool frames = false;  ///< Store the compressed frames too.

  bool operator==(const WriteConfig&) const = default;
};

struct StatsConfig {
  std::string host = "127.0.0.1";
  std::uint16_t port = 8080;

  bool operator==(const StatsConfig&) const = default;
};

/// The facility, as NeXus files must name it.
struct SourceConfig {
  std::string name = "unknown", type = "unknown";

  bool operator==(const SourceConfig&) const = default;
};

/// Secrets are named as files, because result files hold a copy of the config.
struct AccessConfig {
  std::filesystem::path token_file, secret_key;
  std::vector<std::filesystem::path> allowed;  ///< Public keys, or folders of them.

  bool operator==(const AccessConfig&) const = default;
};

/// A pattern that adds the sums of several detectors, frame by frame, on one axis.
struct JoinedConfig {
  IntegrationConfig integration;
  std::vector<std::string> detectors;
  double timeout_s = 5;  ///< A frame waits so long for the detectors that lack it.

  bool operator==(const JoinedConfig&) const = default;
};

struct Config {
  std::string name = "scatterd";
  DeviceConfig device;
  std::vector<InputConfig> inputs;
  std::optional<std::filesystem::path> geometry;
  CorrectionsConfig corrections;
  std::vector<IntegrationConfig> integrations;
  std::optional<EventsConfig> events;
  std::vector<std::string> values;
  std::optional<LateValuesConfig> late_values;
  std::vector<OperandConfig> operands;
  std::vector<OperationConfig> operations;
  std::vector<ScalarConfig> scalars;
  std::optional<PhotonsConfig> photon_counting;
  std::optional<ImagesConfig> images;
  std::optional<XpcsConfig> xpcs;
  BatchConfig batch;
  SeriesConfig series;
  LimitsConfig limits;
  std::optional<PublishConfig> publish;
  std::optional<Endpoint> push;  ///< A PUSH socket that carries the published messages and drops none.
  Overload overload = Overload::wait;
  std::optional<WriteConfig> write;
  std::optional<StatsConfig> stats;
  std::vector<DeviceConfig> devices;  ///< If this is not empty, `device` is its first.
  AccessConfig access;
  SourceConfig source;
  std::string shard;  ///< If not empty, other daemons get the other frames of each series.

  /// What was read, as plain JSON, for the record in result files. A program that changes a field should
  /// change this text too.
  std::string json = "{}";

  /// The settings of each stage under the key `stages`, as JSON text, by the stage's name.
  std::map<std::string, std::string> stages;

  std::optional<ScanConfig> scan;
  std::optional<TomographyConfig> tomography;

  /// A config for several detectors holds a whole config for each here, with its name in `detector`.
  std::vector<Config> detectors;
  std::vector<JoinedConfig> joined;
  std::string detector;  ///< It is empty in a config for one detector.

  /// Gives the names of a frame's values: first those that senders give, then those that the stages compute.
  /// A phase has all six parameters of a cell here until the engine has read its CIF file.
  std::vector<std::string> value_names() const;
  bool needs_geometry() const;
  bool has_late_monitor() const;
  bool has_users_kernel() const;
  std::vector<DeviceConfig> all_devices() const { return devices.empty() ? std::vector{device} : devices; }

  /// The type of frames after the operations and the photon counting.
  Dtype dtype_after(Dtype sent) const;

  bool operator==(const Config&) const = default;
};

/// Reads and validates a config without opening the files that it names. Throws InputError.
Config read_config(const std::filesystem::path& path);

/// Does the same for the text of a config, whose paths are relative to `folder`.
Config parse_config(std::string_view text, const std::filesystem::path& folder);

/// Throws InputError, naming the key, if the settings are out of range or do not go together. Engine and
/// Reducer call it, so a config that a program has built or changed is checked as one from a file is.
void validate(const Config& config);

}  // namespace scatterd
