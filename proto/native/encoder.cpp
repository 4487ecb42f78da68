#include <cmath>

#include "proto/codecs/codecs.hpp"
#include "proto/json.hpp"
#include "proto/protocols.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// Keeps a header well under its limit, even with a long path for each frame.
constexpr std::size_t frames_per_message = 1024;

Json item_of(double number) {
  return std::isfinite(number) ? Json(number) : Json();
}

Json item_of(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

/// The list of what `get` gives for each frame; null if it has nothing for any of them.
template <class Get>
Json list_of(std::span<const Frame> frames, Get get) {
  Json list = Json::array();
  bool any = false;
  for (const Frame& frame : frames) {
    list.push_back(item_of(std::invoke(get, frame)));
    any = any || !list.back().is_null();
  }
  return any ? std::move(list) : Json();
}

void put(Json& object, const std::string& key, Json value) {
  if (!value.is_null()) object[key] = std::move(value);
}

Json header_of(const char* type, const std::string& series, std::optional<std::uint64_t> frames = {}) {
  Json header{{"type", type}, {"series", series_name_of(series)}};
  if (frames) header["frames"] = *frames;
  return header;
}

void put_format(Json& header, const FrameFormat& format) {
  if (!codec_of(format.encoding).native) {
    throw InputError("the native protocol cannot carry {} frames", name_of(format.encoding));
  }
  header["shape"] = Json::array({format.shape.rows, format.shape.columns});
  header["dtype"] = name_of(format.dtype);
  header["encoding"] = name_of(format.encoding);
}

class NativeEncoder final : public TypedEncoder {
 public:
  explicit NativeEncoder(const ParserOptions& options) : names_(options.values) {}

 private:
  std::vector<Parts> write(const StartMessage& start) override {
    Json header = header_of("start", start.series, start.frames);
    put(header, "meta", meta_of(start));
    return {Parts{dumped(header)}};
  }

  std::vector<Parts> write(const EndMessage& end) override {
    return {Parts{dumped(header_of("end", end.series, end.frames))}};
  }

  /// A header has one format, so a change of format starts another message.
  std::vector<Parts> write(const FramesMessage& message) override {
    std::vector<Parts> messages;
    for (std::span<const Frame> rest = message.frames; !rest.empty();) {
      std::size_t run = 1;
      while (run < std::min(rest.size(), frames_per_message) && rest[run].format == rest[0].format) ++run;
      messages.push_back(write_run(message.series, rest.first(run)));
      rest = rest.subspan(run);
    }
    return messages;
  }

  Parts write_run(const std::string& series, std::span<const Frame> frames) const {
    Json header = header_of("frames", series);
    if (frames[0].format.shape.pixels() > 0) put_format(header, frames[0].format);
    put(header, "time", list_of(frames, &Frame::time));
    put(header, "monitor", list_of(frames, &Frame::monitor));
    put(header, "source", list_of(frames, &Frame::source));
    put(header, "error", list_of(frames, &Frame::error));
    Json values;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      const auto get = [i](const Frame& frame) {
        return i < frame.values.size() ? frame.values[i] : no_value;
      };
      put(values, names_[i], list_of(frames, get));
    }
    put(header, "values", std::move(values));

    Parts parts(1);
    for (const Frame& frame : frames) {
      header["ids"].push_back(frame.id);
      parts.emplace_back(frame.data);
    }
    parts[0] = dumped(header);
    return parts;
  }

  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Encoder> make_native_encoder(const ParserOptions& options) {
  return std::make_unique<NativeEncoder>(options);
}

}  // namespace scatterd
