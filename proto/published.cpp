#include "scatterd/published.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/messages.hpp"

namespace scatterd {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 12> topic_prefixes{
    "start/",          "pattern/", "events/", "end/",     "values/", "average/",
    "series_average/", "image/",   "g2/",     "columns/", "map/",    "slices/"};
constexpr int deepest = 256;

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <class T>
Json object_of(const PublishedHeader::Named<T>& members) {
  Json object = Json::object();
  for (const auto& [name, value] : members) object[name] = value;
  return object;
}

bool is_of_integration(Topic topic) {
  return topic == Topic::pattern || topic == Topic::average || topic == Topic::series_average;
}

void add_keys_of(Topic topic, const PublishedHeader& header, Json& json) {
  if (topic == Topic::pattern) json["bad_monitor"] = header.bad_monitor;
  if (is_of_integration(topic) || topic == Topic::columns || topic == Topic::slices) {
    json["unit"] = header.unit;
    if (!header.second_unit.empty()) json["second_unit"] = header.second_unit;
    json["wavelength"] = or_null(header.wavelength);
    return;
  }
  if (topic == Topic::events) {
    json["shape"] = {header.shape.rows, header.shape.columns};
    json["events_left_out"] = header.events_left_out;
    return;
  }
  if (topic != Topic::start && topic != Topic::end) return;
  json["file"] = or_null(header.file);
  json["write_error"] = or_null(header.write_error);
  if (topic == Topic::start) {
    json["frames"] = or_null(header.frames);
    return;
  }
  json["reason"] = header.reason;
  json["verdict"] = header.verdict;
  json["length"] = header.length;
  json["bad_monitors"] = header.bad_monitors;
  json["totals"] = object_of(header.totals);
  json["first_error"] = or_null(header.first_error);
}

/// Gives the member `key`, or null if it is absent.
const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

template <class T>
void take(const Json& object, const char* key, T& target) {
  if (const Json& value = member(object, key); !value.is_null()) value.get_to(target);
}

template <class T>
void take(const Json& object, const char* key, std::optional<T>& target) {
  if (const Json& value = member(object, key); !value.is_null()) target = value.get<T>();
}

std::vector<double> numbers_of(const Json& list) {
  std::vector<double> numbers;
  for (const Json& number : list) numbers.push_back(number.is_null() ? no_value : number.get<double>());
  return numbers;
}

PublishedHeader header_of(const Json& json) {
  PublishedHeader header;
  json.at("series").get_to(header.series);
  take(json, "name", header.name);
  take(json, "run", header.run);
  take(json, "seq", header.seq);
  take(json, "continuation", header.continuation);
  for (const Json& array : member(json, "arrays")) {
    header.arrays.push_back({array.at("name"), array.at("dtype"), array.at("shape")});
  }
  take(json, "ids", header.ids);
  take(json, "revision", header.revision);
  header.time = numbers_of(member(json, "time"));
  header.monitor = numbers_of(member(json, "monitor"));
  for (const auto& item : member(json, "values").items()) {
    header.values.emplace_back(item.key(), numbers_of(item.value()));
  }
  take(json, "unit", header.unit);
  take(json, "second_unit", header.second_unit);
  take(json, "wavelength", header.wavelength);
  if (const Json& shape = member(json, "shape"); !shape.is_null()) header.shape = {shape.at(0), shape.at(1)};
  take(json, "events_left_out", header.events_left_out);
  if (json.contains("meta")) header.meta = json["meta"].dump();
  take(json, "file", header.file);
  take(json, "write_error", header.write_error);
  take(json, "frames", header.frames);
  take(json, "reason", header.reason);
  take(json, "verdict", header.verdict);
  take(json, "first_error", header.first_error);
  take(json, "bad_monitor", header.bad_monitor);
  take(json, "bad_monitors", header.bad_monitors);
  take(json, "length", header.length);
  for (const auto& item : member(json, "totals").items())
    header.totals.emplace_back(item.key(), item.value());
  return header;
}

/// Computes in floating point, so that the size cannot wrap around for a shape that claims to be huge.
double size_in_bytes(const PublishedArray& array) {
  const bool wide = array.dtype == "float64" || array.dtype == "uint64";
  auto bytes = static_cast<double>(wide ? 8 : size_of(dtype_named(array.dtype)));
  for (const std::uint64_t extent : array.shape) bytes *= static_cast<double>(extent);
  return bytes;
}

}  // namespace

std::string topic_text(Topic topic, std::string_view integration) {
  const std::string_view prefix = topic_prefixes.at(static_cast<std::size_t>(topic));
  const bool named = is_of_integration(topic) || topic == Topic::columns;
  return named ? fmt::format("{}{}/", prefix, integration) : std::string(prefix);
}

std::optional<Topic> topic_of(std::string_view text) {
  for (std::size_t i = 0; i < topic_prefixes.size(); ++i) {
    if (text.starts_with(topic_prefixes[i])) return static_cast<Topic>(i);
  }
  return std::nullopt;
}

std::string write_published_header(Topic topic, const PublishedHeader& header) {
  Json json = Json::object();
  json["version"] = published_version;
  json["name"] = header.name;
  json["run"] = header.run;
  json["series"] = header.series;
  json["continuation"] = header.continuation;
  json["seq"] = header.seq;
  json["ids"] = header.ids;
  json["time"] = header.time;
  json["monitor"] = header.monitor;
  json["revision"] = header.revision;
  json["values"] = object_of(header.values);
  Json& arrays = json["arrays"] = Json::array();
  for (const PublishedArray& array : header.arrays) {
    arrays.push_back({{"name", array.name}, {"dtype", array.dtype}, {"shape", array.shape}});
  }
  add_keys_of(topic, header, json);
  for (const auto& [key, flags] : header.flags) json[key] = flags;
  std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  // `meta` is JSON already, and goes out as it came.
  if (!header.meta.empty()) text.insert(text.size() - 1, ",\"meta\":" + header.meta);
  return text;
}

PublishedHeader read_published_header(std::string_view text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, Json&) {
    if (depth > deepest) throw InputError("a published header is nested deeper than {} levels", deepest);
    return true;
  };
  try {
    const Json json = Json::parse(text, limit_depth);
    if (const std::uint64_t version = json.at("version"); version != published_version) {
      throw InputError("a published header has version {}; this program reads version {}", version,
                       published_version);
    }
    return header_of(json);
  } catch (const Json::exception& error) {
    throw InputError("a published header cannot be read: {}", quoted_text(error.what()));
  }
}

std::optional<Bytes> published_array(const PublishedHeader& header, std::span<const Bytes> parts,
                                     std::string_view name) {
  for (std::size_t i = 0; i < header.arrays.size(); ++i) {
    if (header.arrays[i].name != name) continue;
    if (i >= parts.size() || static_cast<double>(parts[i].size()) != size_in_bytes(header.arrays[i])) {
      throw InputError("the published array {} does not have the size that its header gives", name);
    }
    return parts[i];
  }
  return std::nullopt;
}

}  // namespace scatterd
