#include <cmath>

#include "proto/dectris/detector.hpp"
#include "proto/dectris/recent.hpp"
#include "proto/protocols.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

/// Times are documented as nanoseconds, but old firmware counts them in ticks of its 50 MHz clock.
constexpr double nanosecond = 1e-9;
constexpr double old_tick = 20e-9;

/// Gives the `htype` without its version.
std::string type_of(const Json& part) {
  const std::string& htype = text_member(part, "htype");
  return htype.substr(0, htype.rfind('-'));
}

FrameFormat format_in(const Json& description) {
  const auto [columns, rows] = dimensions_of(required_member(description, "shape"));
  return {checked_shape(rows, columns), dtype_named(text_member(description, "type")), Encoding::raw};
}

Encoding encoding_named(const std::string& name, Dtype dtype) {
  if (name == "<") return Encoding::raw;
  if (name == "lz4<") return Encoding::lz4_block;
  const std::string shuffled = fmt::format("bs{}-lz4<", 8 * size_of(dtype));
  if (name == shuffled) return Encoding::bslz4;
  throw InputError("the encoding {} is none of \"<\", \"lz4<\" and, for {} pixels, \"{}\"", quoted_text(name),
                   name_of(dtype), shuffled);
}

void read_pixels(std::span<const Bytes> parts, Frame& frame) {
  if (parts.size() < 3) throw InputError("the image message has {} of its 4 parts", parts.size());
  const Json description = parse_json_object(parts[1], "the image's description");
  frame.format = format_in(description);
  frame.format.encoding = encoding_named(text_member(description, "encoding"), frame.format.dtype);
  const Json* size = member(description, "size");
  if (size != nullptr && count_of(*size, "\"size\"") != parts[2].size()) {
    throw InputError("the image has {} bytes, but its description says {}", parts[2].size(), shown(*size));
  }
  frame.data = parts[2];
}

/// The description of one of a header's arrays, if `part` is one.
std::optional<Json> array_description(Bytes part) {
  try {
    Json description = parse_json_object(part, "a description");
    const std::string type = type_of(description);
    const bool known = type.ends_with("flatfield") || type.ends_with("pixelmask") || type.ends_with("_table");
    return known ? std::optional(std::move(description)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Reads the pairs of description and array at the front of `parts`, and gives the parts after them.
std::span<const Bytes> read_arrays(std::span<const Bytes> parts, DetectorInfo& detector,
                                   std::vector<std::string>& warnings) {
  constexpr int most = 3;
  for (int i = 0; i < most && parts.size() >= 2; ++i, parts = parts.subspan(2)) {
    const std::optional<Json> description = array_description(parts[0]);
    if (!description) break;
    const std::string type = type_of(*description);
    const auto image = [&] { return EncodedImage{format_in(description.value_or(Json())), parts[1]}; };
    if (type.ends_with("flatfield")) {
      read_or_warn("detector's flat field", warnings, [&] { set_flat(detector, image()); });
    } else if (type.ends_with("pixelmask")) {
      read_or_warn("detector's mask", warnings, [&] { set_mask(detector, image()); });
    }
  }
  return parts;
}

std::optional<std::uint64_t> frames_in(const Json& settings, std::vector<std::string>& warnings) {
  const std::optional<std::uint64_t> images = count_setting(settings, "nimages", warnings);
  const std::uint64_t triggers = count_setting(settings, "ntrigger", warnings).value_or(1);
  if (!images || *images > std::numeric_limits<std::uint64_t>::max() / triggers) return std::nullopt;
  return *images * triggers;
}

/// The exposure that was asked for; none in the modes in which the trigger sets it.
std::optional<double> count_time_in(const Json& settings, std::vector<std::string>& warnings) {
  const Json* mode = member(settings, "trigger_mode");
  if (mode != nullptr && (*mode == "exte" || *mode == "inte")) return std::nullopt;
  return positive_setting(settings, "count_time", warnings);
}

class StreamV1Parser final : public Parser {
 public:
  explicit StreamV1Parser(const ParserOptions& options) : names_(options.values) {}

  Message parse(std::span<const Bytes> parts) override {
    const Json head = parse_json_object(parts[0], "the first part");
    const std::string type = type_of(head);
    if (type != "dimage" && type != "dheader" && type != "dseries_end") {
      throw InputError("the htype {} is none of dheader, dimage and dseries_end", quoted_text(type));
    }
    std::string series = series_name_of(required_member(head, "series"));
    if (type == "dimage") return read_image(head, std::move(series), parts);
    if (type == "dheader") return read_header(head, std::move(series), parts.subspan(1));
    return EndMessage{std::move(series)};
  }

 private:
  /// The detector's clock has no date, so times count from the host's time when the first frame arrives.
  struct SeriesClock {
    std::optional<double> count_time;
    double first_time = no_value;
    std::uint64_t first_ticks = 0;
    double tick = nanosecond;
  };

  StartMessage read_header(const Json& head, std::string series, std::span<const Bytes> rest) {
    StartMessage start{.series = std::move(series)};
    Json settings = Json::object();
    const Json* detail = member(head, "header_detail");
    if (!rest.empty() && (detail == nullptr || *detail != "none")) {
      read_or_warn("detector's settings", start.warnings,
                   [&] { settings = parse_json_object(rest[0], "the second part"); });
      rest = rest.subspan(1);
    }
    start.frames = frames_in(settings, start.warnings);
    DetectorInfo& detector = start.detector.emplace(read_settings(settings, stream_v1_keys, start.warnings));
    rest = read_arrays(rest, detector, start.warnings);
    read_or_warn("appendix", start.warnings, [&] {
      if (rest.size() > 1) throw InputError("the header ends in {} unknown parts", rest.size());
      if (!rest.empty()) set_meta(start, appendix_as_json(text_of(rest[0])));
    });
    const std::optional<double> count_time = count_time_in(settings, start.warnings);
    clocks_.with(start.series, [&](SeriesClock& clock) { clock = {count_time}; });
    return start;
  }

  FramesMessage read_image(const Json& head, std::string series, std::span<const Bytes> parts) {
    FramesMessage message{std::move(series), std::vector<Frame>(1)};
    Frame& frame = message.frames[0];
    frame.id = count_of(required_member(head, "frame"), "\"frame\"");
    try {
      read_pixels(parts, frame);
    } catch (const InputError& error) {
      frame.error = error.what();
    }
    if (parts.size() > 3) {
      read_or_warn("detector's time", message.warnings, [&] {
        frame.time = time_of(parse_json_object(parts[3], "the fourth part"), message.series);
      });
    }
    if (parts.size() > 4 && !names_.empty()) {
      read_or_warn("image's appendix", message.warnings,
                   [&] { frame.values = values_in(appendix_as_json(text_of(parts[4])), names_); });
    }
    return message;
  }

  double time_of(const Json& times, const std::string& series) {
    const std::uint64_t ticks = count_of(required_member(times, "start_time"), "\"start_time\"");
    const std::uint64_t exposure = count_of(required_member(times, "real_time"), "\"real_time\"");
    if (ticks == 0 && exposure == 0) return no_value;
    return clocks_.with(series, [&](SeriesClock& clock) {
      if (std::isnan(clock.first_time)) {
        if (clock.count_time && exposure > 0) {
          const double measured = *clock.count_time / static_cast<double>(exposure);
          tick_ = std::abs(measured / old_tick - 1) < 0.1 ? old_tick : nanosecond;
        }
        clock = {clock.count_time, unix_time(), ticks, tick_};
      }
      const auto elapsed = static_cast<std::int64_t>(ticks - clock.first_ticks);
      return clock.first_time + static_cast<double>(elapsed) * clock.tick;
    });
  }

  std::vector<std::string> names_;
  RecentSeries<SeriesClock> clocks_;
  double tick_ = nanosecond;  ///< The last measured, for series with no exposure. Guarded by `clocks_`.
};

}  // namespace

std::unique_ptr<Parser> make_stream_v1_parser(const ParserOptions& options) {
  return std::make_unique<StreamV1Parser>(options);
}

}  // namespace scatterd
