// Input messages as the daemon sees them, whichever protocol carried them.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "frame.hpp"

namespace scatterd {

inline constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

/// What a detector says of itself at the start of a series, for the chosen channel. Lengths in metres.
struct DetectorInfo {
  std::string description;
  std::optional<Shape> shape;
  std::optional<double> pixel_x, pixel_y;
  std::optional<double> beam_x, beam_y;  ///< In pixels.
  std::optional<double> distance, wavelength;
  std::optional<double> frame_time;         ///< In seconds.
  std::optional<std::uint64_t> saturation;  ///< The largest valid count.
  std::vector<std::uint8_t> mask;           ///< Empty, or 1 for each pixel that is left out.
  std::vector<float> flat;                  ///< Empty, or the factor that corrects each pixel's count.
  bool flat_applied = false;
  std::optional<double> underload;    ///< The lowest valid count.
  std::optional<double> error_value;  ///< Marks a pixel with no data.
  std::optional<double> two_theta;    ///< The angle of the detector's arm, unless it is 0.
  std::optional<double> count_time;   ///< The exposure of a frame, in seconds.
};

struct StartMessage {
  std::string series;
  std::optional<std::uint64_t> frames;
  std::string meta = "null";  ///< JSON text.
  std::string file;           ///< `meta.file`, unchecked; or empty.
  /// Set by the detectors' protocols, where a start also means that every earlier series is over.
  std::optional<DetectorInfo> detector;
  std::vector<std::string> warnings;  ///< What was wrong with the message but could be done without.
  bool resumed = false;  ///< It came to an earlier run of the daemon, which has the first frames.
};

struct Frame {
  std::uint64_t id = 0;
  FrameFormat format;
  Bytes data;              ///< Points into the message's parts.
  double time = no_value;  ///< Unix seconds.
  double monitor = no_value;
  std::vector<double> values;  ///< One for each name of FramesMessage::value_names, or empty.
  std::string source;          ///< The file that it came from, if any.
  std::string error;           ///< If not empty, the frame is corrupt for this reason.
};

struct FramesMessage {
  std::string series;
  std::vector<Frame> frames;
  std::vector<std::string> warnings;
  /// The names of the frames' `values`. If this is empty, they are those of the config, in its order.
  std::vector<std::string> value_names;
};

struct EndMessage {
  std::string series;
  std::optional<std::uint64_t> frames;
};

/// Monitors and values that are sent apart from their frames. Each Frame has only these and its id.
/// With no name of a series, they are for the one that opened last.
struct ValuesMessage {
  FramesMessage of;
};

using Message = std::variant<StartMessage, FramesMessage, EndMessage, ValuesMessage>;

enum class Protocol : std::uint8_t { native, stream_v2, stream_v1 };

struct ParserOptions {
  std::vector<std::string> values;  ///< The names of the per-frame values to keep.
  std::string channel;              ///< The Stream V2 channel to take; empty for the first.
  /// Keep all the values of a message that are numbers, and give their names in FramesMessage::value_names.
  bool keeps_all_values = false;
};

/// Reads the messages of one stream. The threads of all its inputs share one parser.
class Parser {
 public:
  virtual ~Parser() = default;

  /// Throws InputError for a message that names no series or frame. If the frames are known, a fault
  /// goes into their `error` instead, so that they reach the ledger.
  virtual Message parse(std::span<const Bytes> parts) = 0;
};

std::unique_ptr<Parser> make_parser(Protocol protocol, const ParserOptions& options);

}  // namespace scatterd
