#include "tools/scatter/files/event_stack.hpp"

#include <nlohmann/json.hpp>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "proto/codecs/events.hpp"
#include "tools/scatter/files/stored_events.hpp"

namespace scatterd {
namespace {

class EventStack final : public Stack {
 public:
  explicit EventStack(const std::filesystem::path& path) : events_(path) {}

  std::uint64_t size() const override { return events_.frames(); }

  std::optional<StoredImage> image(std::uint64_t index) const override {
    if (events_.was_left_out(index))
      throw InputError("its events were not stored, as events.max_fill left them out");
    if (events_.present()[index] == 0) return std::nullopt;
    std::vector<std::uint32_t> pixels(events_.count(index)), counts(pixels.size());
    events_.read(index, pixels.data(), counts.data());
    return StoredImage{events_.description().shape, element_of(events_.dtype()), Encoding::events,
                       Extent(encode_events(events_.dtype(), pixels, counts))};
  }

  bool is_hdf5() const override { return true; }

  std::optional<DetectorInfo> detector() const override {
    const ReductionInfo& description = events_.description();
    DetectorInfo info{
        .shape = description.shape, .frame_time = events_.frame_time(), .count_time = events_.count_time()};
    if (!description.masked_pixels.empty()) info.mask.resize(description.shape.pixels());
    for (const std::uint32_t pixel : description.masked_pixels) info.mask[pixel] = 1;
    return info;
  }

 private:
  StoredEvents events_;
};

}  // namespace

bool names_stored_events(const std::string& location) {
  const std::filesystem::path path = file_of(location);
  const std::string dataset = location.substr(path.native().size());
  if (!dataset.empty()) return dataset == "::/entry/events";
  const auto held = h5::lock();
  if (!std::filesystem::is_regular_file(path) || H5Fis_hdf5(path.c_str()) <= 0) return false;
  const h5::Handle file = h5in::open_file(path);
  return h5in::has_dataset(file, "/entry/events/masked_pixels") &&
         !h5in::has_dataset(file, "/entry/data/data");
}

std::unique_ptr<Stack> open_event_stack(const std::string& location) {
  return std::make_unique<EventStack>(file_of(location));
}

std::vector<std::string> cautions_for_events(const std::string& location, const Config& config) {
  const auto held = h5::lock();
  const auto stored =
      nlohmann::json::parse(entry_text(h5in::open_file(file_of(location)), "process/config"), nullptr, false);
  const auto at = [&](const char* path) {
    const nlohmann::json::json_pointer pointer(path);
    return stored.contains(pointer) ? stored.at(pointer) : nlohmann::json();
  };
  std::vector<std::string> cautions{
      "a pixel that was invalid in a frame, and not masked, is no event, and now counts as a valid zero"};
  if (const auto threshold = at("/events/threshold"); threshold.is_number() && threshold > 1)
    cautions.push_back(fmt::format(
        "counts below events.threshold ({}) were not stored, and now count as zeros", threshold.dump()));
  if (!at("/events/peaks").is_null())
    cautions.emplace_back("events.peaks stored only the peaks, so the background now counts as zeros");
  if ((!at("/operations").empty() || !at("/photon_counting").is_null()) &&
      (!config.operations.empty() || config.photon_counting))
    cautions.emplace_back(
        "operations or photon_counting made these events, and the config applies its own on top");
  return cautions;
}

}  // namespace scatterd
