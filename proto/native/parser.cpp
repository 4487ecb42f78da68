#include <algorithm>
#include <array>

#include "proto/codecs/cbf.hpp"
#include "proto/json.hpp"
#include "proto/limits.hpp"
#include "proto/names.hpp"
#include "proto/protocols.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// A header may hold a great many names; the first few show what is wrong.
constexpr std::size_t most_warnings = 8;

void warn_of_unknown_keys(const Json& header, std::initializer_list<std::string_view> known,
                          std::vector<std::string>& warnings) {
  for (const auto& [key, value] : header.get_ref<const Json::object_t&>()) {
    if (warnings.size() < most_warnings && std::ranges::find(known, key) == known.end()) {
      warnings.push_back(fmt::format("the key {} is unknown, and ignored", quoted_text(key)));
    }
  }
}

std::optional<std::uint64_t> length_of(const Json& header) {
  const Json* frames = member(header, "frames");
  if (frames == nullptr) return std::nullopt;
  return count_of(*frames, "\"frames\"");
}

StartMessage read_start(const Json& header, std::string series) {
  StartMessage start{.series = std::move(series)};
  warn_of_unknown_keys(header, {"type", "series", "frames", "meta"}, start.warnings);
  if (const Json* meta = member(header, "meta")) set_meta(start, *meta);
  try {
    start.frames = length_of(header);
  } catch (const InputError& error) {
    start.warnings.emplace_back(error.what());
  }
  return start;
}

std::vector<Frame> frames_with_ids(const Json& ids) {
  if (!ids.is_array()) throw InputError("\"ids\" must be a list, not {}", shown(ids));
  if (ids.size() > max_frames_per_message) {
    throw InputError("a message has {} frames, past the limit of {}", ids.size(), max_frames_per_message);
  }
  std::vector<Frame> frames(ids.size());
  for (std::size_t i = 0; i < frames.size(); ++i) frames[i].id = count_of(ids[i], "an id");
  return frames;
}

/// Calls `take(frame, item)` for the items of a list with one for each frame, but not for those that are
/// null.
template <class Take>
void for_each_item(const Json* list, std::string_view key, std::span<Frame> frames, Take take) {
  if (list == nullptr) return;
  if (!list->is_array() || list->size() != frames.size()) {
    throw InputError("{} must be a list with an item for each of the {} ids, not {}", quoted_text(key),
                     frames.size(), shown(*list));
  }
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (!(*list)[i].is_null()) take(frames[i], (*list)[i]);
  }
}

double number_in(const Json& item, std::string_view key) {
  if (item.is_boolean()) return item.get<bool>() ? 1 : 0;
  if (!item.is_number()) throw InputError("{} must hold numbers, not {}", quoted_text(key), shown(item));
  return item.get<double>();
}

bool has_numbers(const Json& list, std::size_t count) {
  return list.is_array() && list.size() == count && std::ranges::all_of(list, [](const Json& item) {
           return item.is_number() || item.is_boolean() || item.is_null();
         });
}

void read_numbers(const Json& header, const char* key, std::span<Frame> frames, double Frame::*field) {
  for_each_item(member(header, key), key, frames,
                [&](Frame& frame, const Json& item) { frame.*field = number_in(item, key); });
}

void read_texts(const Json& header, const char* key, std::span<Frame> frames, std::string Frame::*field) {
  for_each_item(member(header, key), key, frames, [&](Frame& frame, const Json& item) {
    if (!item.is_string()) throw InputError("\"{}\" must hold text, not {}", key, shown(item));
    const auto& text = item.get_ref<const std::string&>();
    frame.*field =
        text.size() <= max_frame_text_bytes ? text : valid_utf8(text.substr(0, max_frame_text_bytes)) + "...";
  });
}

Shape shape_in(const Json& header) {
  const auto [rows, columns] = dimensions_of(required_member(header, "shape"));
  return checked_shape(rows, columns);
}

/// A CBF file knows its own shape and type, so the header need not give them; if it does, they must agree.
void read_cbf(const Json& header, Bytes file, Frame& frame) {
  const CbfImage image = parse_cbf(file);
  if (member(header, "shape") != nullptr && shape_in(header) != image.format.shape) {
    throw InputError("the CBF file has the shape {}, but the header says {}", to_string(image.format.shape),
                     to_string(shape_in(header)));
  }
  if (member(header, "dtype") != nullptr) {
    const Dtype dtype = dtype_named(text_member(header, "dtype"));
    if (dtype != image.format.dtype) {
      throw InputError("the CBF file holds {}, but the header says {}", name_of(image.format.dtype),
                       name_of(dtype));
    }
  }
  frame.format = image.format;
  frame.data = image.data;
}

void read_payloads(const Json& header, std::span<const Bytes> payloads, std::span<Frame> frames) {
  if (payloads.size() != frames.size()) {
    throw InputError("the message has {} ids but {} frame parts", frames.size(), payloads.size());
  }
  if (std::ranges::none_of(frames, [](const Frame& frame) { return frame.error.empty(); })) return;
  const std::string encoding = lowercase(trimmed(text_member(header, "encoding")));
  if (encoding != "cbf") {
    const FrameFormat format{shape_in(header), dtype_named(text_member(header, "dtype")),
                             encoding_named(encoding)};
    for (std::size_t i = 0; i < frames.size(); ++i) {
      frames[i].format = format;
      frames[i].data = payloads[i];
    }
    return;
  }
  for (std::size_t i = 0; i < frames.size(); ++i) {
    try {
      if (frames[i].error.empty()) read_cbf(header, payloads[i], frames[i]);
    } catch (const InputError& error) {
      frames[i].error = error.what();
    }
  }
}

class NativeParser final : public Parser {
 public:
  explicit NativeParser(const ParserOptions& options)
      : names_(options.values), keeps_all_(options.keeps_all_values) {}

  Message parse(std::span<const Bytes> parts) override {
    const Json header = parse_json_object(parts[0], "the header");
    const std::string type = lowercase(text_member(header, "type"));
    const bool is_for_open_series = type == "values" && member(header, "series") == nullptr;
    std::string series = is_for_open_series ? "" : series_name_of(required_member(header, "series"));
    if (type == "frames") return read_frames(header, std::move(series), parts.subspan(1));
    if (type != "start" && type != "values" && type != "end") {
      throw InputError("the message type {} is none of start, frames, values and end", quoted_text(type));
    }
    if (parts.size() > 1) throw InputError("a message of type {} has 1 part, not {}", type, parts.size());
    if (type == "start") return read_start(header, std::move(series));
    if (type == "values") return read_late_values(header, std::move(series));
    return EndMessage{std::move(series), length_of(header)};
  }

 private:
  FramesMessage read_frames(const Json& header, std::string series, std::span<const Bytes> payloads) const {
    FramesMessage message{std::move(series), frames_with_ids(required_member(header, "ids"))};
    warn_of_unknown_keys(header,
                         {"type", "series", "ids", "shape", "dtype", "encoding", "monitor", "time", "values",
                          "source", "error"},
                         message.warnings);
    try {
      read_texts(header, "source", message.frames, &Frame::source);
      read_texts(header, "error", message.frames, &Frame::error);
      read_numbers(header, "time", message.frames, &Frame::time);
      read_numbers(header, "monitor", message.frames, &Frame::monitor);
      if (const Json* values = member(header, "values")) read_values(*values, message);
      read_payloads(header, payloads, message.frames);
    } catch (const InputError& error) {
      if (message.frames.empty()) throw;
      for (Frame& frame : message.frames) frame.error = error.what();
    }
    return message;
  }

  ValuesMessage read_late_values(const Json& header, std::string series) const {
    FramesMessage message{std::move(series), frames_with_ids(required_member(header, "ids"))};
    warn_of_unknown_keys(header, {"type", "series", "ids", "monitor", "values"}, message.warnings);
    read_numbers(header, "monitor", message.frames, &Frame::monitor);
    if (const Json* values = member(header, "values")) read_values(*values, message);
    return {std::move(message)};
  }

  void read_values(const Json& values, FramesMessage& message) const {
    if (!values.is_object()) throw InputError("\"values\" must map names to lists, not {}", shown(values));
    if (values.size() > max_values_per_message + names_.size())
      throw InputError("\"values\" has {} names, past the limit of {}", values.size(),
                       max_values_per_message);
    for (const auto& entry : values.get_ref<const Json::object_t&>()) {
      const std::string& name = entry.first;
      const auto named = std::ranges::find(names_, name);
      const bool is_further = keeps_all_ && has_numbers(entry.second, message.frames.size());
      if (named == names_.end() && !is_further) {
        if (message.warnings.size() < most_warnings)
          message.warnings.push_back(fmt::format(
              "the value {} is not kept: {}", quoted_text(name),
              keeps_all_ ? "it is no list with a number for each id" : "the config's \"values\" lacks it"));
        continue;
      }
      const std::size_t index = keeps_all_ ? message.value_names.size() : named - names_.begin();
      if (keeps_all_) message.value_names.push_back(name);
      for_each_item(&entry.second, name, message.frames, [&](Frame& frame, const Json& item) {
        frame.values.resize(keeps_all_ ? index + 1 : names_.size(), no_value);
        frame.values[index] = number_in(item, name);
      });
    }
  }

  std::vector<std::string> names_;
  bool keeps_all_;
};

}  // namespace

std::unique_ptr<Parser> make_native_parser(const ParserOptions& options) {
  return std::make_unique<NativeParser>(options);
}

}  // namespace scatterd
