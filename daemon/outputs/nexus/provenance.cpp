#include "daemon/outputs/nexus/provenance.hpp"
#include "scatterd/version.hpp"

#include <fmt/chrono.h>

#include <cmath>

#include "daemon/formats/result_file.hpp"
#include "scatterd/time.hpp"

namespace scatterd {
namespace {

std::string iso_time(double unix_seconds) {
  const std::int64_t milliseconds = std::llround(unix_seconds * 1e3);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000);
}

}  // namespace

Node make_process(const Node& parent, const std::string& name) {
  Node process = parent.group(name, "NXprocess");
  process.text("program", "scatterd");
  process.text("version", library_version);
  process.text("date", iso_time(unix_time()));
  return process;
}

Node make_bare_entry(const Node& root) {
  root.attribute("NX_class", "NXroot").attribute("default", "entry");
  root.attribute("creator", "scatterd").attribute("format_version", result_format_version);
  return root.group("entry", "NXentry");
}

Node make_entry(hid_t file, const Config& config, const Series& series) {
  Node entry = make_bare_entry(Node::root_of(file));
  entry.text("title", series.name);
  entry.text("meta", series.announcement.meta);
  const std::string start_time = iso_time(series.start_time);
  entry.text("start_time", start_time);
  entry.fixed_text("end_time", "", start_time.size());
  const Node process = make_process(entry, "process");
  process.text("name", config.name);
  process.text("config", config.json);
  return entry;
}

void record_description(const Node& entry, const ReductionInfo& description, Dtype dtype) {
  const Node process = entry.open("process");
  process.list("frame_shape", std::vector{description.shape.rows, description.shape.columns});
  process.text("frame_dtype", std::string(name_of(dtype)));
  if (!description.poni_text.empty()) process.text("poni", description.poni_text);
  const Node checksums = process.group("checksums", "NXcollection");
  for (const auto& [role, checksum] : description.checksums) checksums.text(role, checksum);
}

void record_end_time(const Node& entry) {
  entry.open("end_time").set_fixed_text(iso_time(unix_time()));
}

void replace_meta(hid_t file, const std::string& meta) {
  const Node entry = Node::root_of(file).open("entry");
  entry.remove("meta");
  entry.text("meta", meta);
}

}  // namespace scatterd
