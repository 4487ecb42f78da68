// The daemon's settings. config/config.schema.json describes each key; paths here are absolute.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/geometry/binning.hpp"
#include "proto/messages.hpp"

namespace scatterd {

enum class DeviceType : std::uint8_t { automatic, gpu, cpu };

struct DeviceConfig {
  DeviceType type = DeviceType::automatic;
  std::string name;  ///< Part of the device's name, in any letter case.
  std::optional<std::uint32_t> platform;
  std::optional<std::uint32_t> index;  ///< Within the platform if one is given, else among all devices.
  double timeout_s = 60;               ///< A batch that takes longer means that the device hangs.
};

struct Endpoint {
  std::string address;
  bool bind = false;
};

struct InputConfig {
  Protocol protocol = Protocol::native;  ///< The same for all inputs, as is `channel`.
  Endpoint endpoint;
  std::string channel;
};

struct CorrectionsConfig {
  std::string mask, dark, flat;  ///< Locations for `read_image`, or empty.
  bool solid_angle = true;
  std::optional<double> polarization;
  std::optional<double> dummy;
  double delta_dummy = 0;
  bool invalid_markers = true;  ///< Leave out negative and all-ones pixels of integer frames.
  bool detector_flat = false;   ///< Apply a flat field that the detector sent and has not applied.
};

enum class ErrorModel : std::uint8_t { none, poisson };

/// How the matrix lies on the device.
enum class MatrixLayout : std::uint8_t { automatic, csr, lut };

struct IntegrationConfig {
  std::string name;
  Binning binning;
  ErrorModel errors = ErrorModel::none;
  double empty = 0;  ///< Intensity and sigma of a bin with no valid pixel.
  MatrixLayout layout = MatrixLayout::automatic;
  bool poisson_floor = true;  ///< A pixel's variance is at least 1, as in pyFAI.
};

struct EventsConfig {
  double threshold = 1;  ///< Above 0.
  std::optional<double> max_fill;
};

struct BatchConfig {
  std::uint32_t frames = 32;  ///< 1 to 4096.
  double timeout_ms = 5;
  std::optional<std::uint32_t> in_flight;  ///< 1 to 16; the default suits the device.
};

struct SeriesConfig {
  double grace_s = 2;
  double silence_s = 3600;
};

struct LimitsConfig {
  std::uint64_t id_jump = 10'000'000;
  std::uint64_t memory_mb = 2048;  ///< Host memory, in MiB.
  std::uint64_t message_mb = 256;  ///< One part of a message, in MiB.
  std::uint64_t pixels = std::uint64_t{1} << 26;
  std::uint64_t open_series = 64;
  std::uint64_t matrix_entries = 500'000'000;  ///< At most 2^31.
};

struct PublishConfig {
  std::string bind;
};

struct WriteConfig {
  std::filesystem::path directory;
  bool frames = false;  ///< Store the compressed frames too.
};

struct StatsConfig {
  std::string host = "127.0.0.1";
  std::uint16_t port = 8080;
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
  BatchConfig batch;
  SeriesConfig series;
  LimitsConfig limits;
  std::optional<PublishConfig> publish;
  std::optional<WriteConfig> write;
  std::optional<StatsConfig> stats;

  std::string json = "{}";  ///< What was read, as plain JSON, for the record in result files.
};

/// Reads and validates a config without opening the files that it names. Throws InputError.
Config read_config(const std::filesystem::path& path);

/// The same for text; its paths are relative to `folder`.
Config parse_config(std::string_view text, const std::filesystem::path& folder);

}  // namespace scatterd
