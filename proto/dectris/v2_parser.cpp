#include <cmath>

#include "proto/dectris/dates.hpp"
#include "proto/dectris/jungfraujoch.hpp"
#include "proto/dectris/recent.hpp"
#include "proto/dectris/v2_arrays.hpp"
#include "proto/limits.hpp"
#include "proto/protocols.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

using Kind = CborItem::Kind;

/// Throws InputError if the key is absent. For a damaged message it reports the damage, which may hide the
/// key.
const CborItem& required(const CborMessage& message, const char* key) {
  if (const CborItem* item = message.map.find(key)) return *item;
  if (!message.fault.empty()) throw InputError("{}", message.fault);
  throw InputError("the message has no \"{}\"", key);
}

std::string series_in(const CborMessage& message) {
  const CborItem* number = message.fault.empty() ? message.map.find("series_id") : nullptr;
  const bool by_number = number != nullptr && message.map.find("series_unique_id") == nullptr;
  return series_name_of(to_json(by_number ? *number : required(message, "series_unique_id")));
}

std::optional<double> date_in(const CborItem* item) {
  if (item == nullptr) return std::nullopt;
  const CborItem* text = item->tagged(cbor_date_tag);
  return parse_date((text != nullptr ? text : item)->text());
}

std::optional<double> rational_in(const CborItem* item) {
  if (item == nullptr || !item->is_array_of(2)) return std::nullopt;
  const CborItem& numerator = item->items[0];
  const CborItem& denominator = item->items[1];
  if (numerator.kind != Kind::count || denominator.kind != Kind::count || denominator.value == 0) {
    return std::nullopt;
  }
  return static_cast<double>(numerator.value) / static_cast<double>(denominator.value);
}

/// The detector passes on what its user gave: any item, or text that may hold JSON.
Json user_data_in(const CborItem& map) {
  const CborItem* item = map.find("user_data");
  if (item == nullptr) return nullptr;
  return item->kind == Kind::text || item->kind == Kind::bytes ? appendix_as_json(item->text())
                                                               : to_json(*item);
}

/// The entries of a start message that are neither images nor the user's.
Json settings_in(const CborItem& map, std::vector<std::string>& warnings) {
  Json settings = Json::object();
  read_or_warn("rest of the settings", warnings, [&] {
    for (std::size_t i = 0; i + 1 < map.items.size(); i += 2) {
      const std::string key = map.items[i].text();
      const CborItem& value = map.items[i + 1];
      const bool is_by_channel = value.kind == Kind::map && key != "goniometer";
      if (key == "user_data" || is_by_channel || value.kind == Kind::tag) continue;
      if (value.kind != Kind::bytes) settings[key] = to_json(value);
    }
  });
  return settings;
}

/// The items of an array, or the keys of a map.
std::vector<std::string> channels_in(const CborItem* item) {
  std::vector<std::string> names;
  if (item == nullptr || (item->kind != Kind::map && item->kind != Kind::array)) return names;
  for (std::size_t i = 0; i < item->items.size(); i += item->kind == Kind::map ? 2 : 1) {
    names.push_back(item->items[i].text());
  }
  return names;
}

std::string no_such_channel(const std::string& channel, const std::vector<std::string>& channels) {
  constexpr std::size_t most = 16;
  std::string names = channels.empty() ? "none" : "";
  for (std::size_t i = 0; i < std::min(channels.size(), most); ++i) {
    names += (i > 0 ? ", " : "") + quoted_text(channels[i]);
  }
  return fmt::format("there is no channel {}: the detector sends {}", quoted_text(channel), names);
}

/// The channel's image under `key`, which only a start message of full detail has.
std::optional<EncodedImage> channel_image(const CborItem& map, const char* key, const std::string& channel) {
  const CborItem* images = map.find(key);
  if (images == nullptr || images->kind == Kind::null) return std::nullopt;
  const CborItem* image = images->find(channel);
  if (image == nullptr && is_from_jungfraujoch(map) && images->kind == Kind::map && images->items.size() == 2)
    image = &images->items[1];  // Its only image need not bear the name of its only channel.
  if (image == nullptr) throw InputError("there is none for the channel {}", quoted_text(channel));
  return read_array(*image);
}

class StreamV2Parser final : public Parser {
 public:
  explicit StreamV2Parser(ParserOptions options) : options_(std::move(options)) {}

  Message parse(std::span<const Bytes> parts) override {
    CborMessage message = read_cbor_map(parts[0]);
    if (parts.size() > 1) message.fault = fmt::format("the message has {} parts, not 1", parts.size());
    const std::string type = required(message, "type").text();
    if (type == "image") return read_image(message);
    if (type == "start") return read_start(message);
    if (type == "end") return EndMessage{series_in(message)};
    // Jungfraujoch has applied the pedestals of the one to its images, and the other repeats what they say.
    if ((type == "calibration" || type == "metadata") && message.fault.empty()) return FramesMessage();
    if (!message.fault.empty()) throw InputError("{}", message.fault);
    throw InputError("the message type {} is none of start, image, end, calibration and metadata",
                     quoted_text(type));
  }

 private:
  struct SeriesState {
    std::string channel;          ///< Chosen once, so that a series never mixes channels.
    std::optional<double> epoch;  ///< Stands in for `series_date` where images lack it.
  };

  StartMessage read_start(const CborMessage& message) {
    const CborItem& map = message.map;
    StartMessage start{.series = series_in(message)};
    if (!message.fault.empty()) start.warnings.push_back("the start message is incomplete: " + message.fault);
    const Json settings = settings_in(map, start.warnings);
    start.frames = count_setting(settings, "number_of_images", start.warnings);
    DetectorInfo& detector = start.detector.emplace(read_settings(settings, stream_v2_keys, start.warnings));
    read_or_warn("user data", start.warnings, [&] { read_meta(map, start); });

    std::vector<std::string> channels = channels_in(map.find("channels"));
    if (channels.empty() && !is_from_jungfraujoch(map)) channels = channels_in(map.find("pixel_mask"));
    const std::string channel =
        options_.channel.empty() && !channels.empty() ? channels[0] : options_.channel;
    series_.with(start.series, [&](SeriesState& state) { state = {channel, date_in(map.find("arm_date"))}; });
    if (!channels.empty() && std::ranges::find(channels, channel) == channels.end()) {
      start.warnings.push_back(no_such_channel(channel, channels));
      return start;
    }
    read_or_warn("detector's mask", start.warnings, [&] {
      if (const auto image = channel_image(map, "pixel_mask", channel)) set_mask(detector, *image);
    });
    read_or_warn("detector's flat field", start.warnings, [&] {
      if (const auto image = channel_image(map, "flatfield", channel)) set_flat(detector, *image);
    });
    return start;
  }

  static void read_meta(const CborItem& map, StartMessage& start) {
    const Json meta = is_from_jungfraujoch(map) ? with_users_keys(user_data_in(map)) : user_data_in(map);
    if (dumped(meta).size() > max_header_bytes) {
      throw InputError("it is past the limit of {} bytes", max_header_bytes);
    }
    set_meta(start, meta);
  }

  FramesMessage read_image(const CborMessage& message) {
    FramesMessage result{series_in(message), std::vector<Frame>(1)};
    Frame& frame = result.frames[0];
    frame.id = count_of(to_json(required(message, "image_id")), "\"image_id\"");
    frame.time = time_of(message.map, result.series);
    if (!options_.values.empty()) {
      read_or_warn("image's user data", result.warnings,
                   [&] { frame.values = values_in(user_data_in(message.map), options_.values); });
      if (is_from_jungfraujoch(message.map)) add_image_numbers(message.map, options_.values, frame.values);
    }
    try {
      if (!message.fault.empty()) throw InputError("{}", message.fault);
      const EncodedImage image = read_array(channel_of(required(message, "data"), result.series));
      frame.format = image.format;
      frame.data = image.data;
    } catch (const InputError& error) {
      frame.error = error.what();
    }
    return result;
  }

  const CborItem& channel_of(const CborItem& data, const std::string& series) {
    if (data.kind != Kind::map || data.items.empty()) throw InputError("\"data\" holds no channel");
    const std::string channel = series_.with(series, [&](SeriesState& state) {
      if (state.channel.empty()) {
        state.channel = options_.channel.empty() ? data.items[0].text() : options_.channel;
      }
      return state.channel;
    });
    const CborItem* image = data.find(channel);
    if (image == nullptr) throw InputError("{}", no_such_channel(channel, channels_in(&data)));
    return *image;
  }

  /// Gives the time at which the exposure began.
  double time_of(const CborItem& map, const std::string& series) {
    const std::optional<double> offset = rational_in(map.find("start_time"));
    if (!offset) return no_value;
    if (const auto date = date_in(map.find("series_date"))) return *date + *offset;
    return *offset + series_.with(series, [&](SeriesState& state) {
      return *(state.epoch = state.epoch.value_or(unix_time() - *offset));
    });
  }

  ParserOptions options_;
  RecentSeries<SeriesState> series_;
};

}  // namespace

std::unique_ptr<Parser> make_stream_v2_parser(const ParserOptions& options) {
  return std::make_unique<StreamV2Parser>(options);
}

}  // namespace scatterd
