#include "tools/scatter/files/stored_events.hpp"

#include <algorithm>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "daemon/outputs/nexus/provenance.hpp"
#include "daemon/stages/xpcs/static_bins.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

StoredEvents::StoredEvents(const std::filesystem::path& path) : name_(path.string()) {
  const auto held = h5::lock();
  file_ = open_result(path);
  if (!h5in::has_dataset(file_, "/entry/events/masked_pixels"))
    throw InputError("{} is no result file with events", name_);
  // The ledger is read first: even in a file that is still being written, a row marked done has its data.
  for (const FrameState state : read_states(file_)) present_.push_back(state == FrameState::done ? 1 : 0);
  starts_ = entry_numbers<std::uint64_t>(file_, "events/start");
  lengths_ = entry_numbers<std::uint32_t>(file_, "events/length");
  left_out_ = entry_numbers<std::uint8_t>(file_, "events/left_out");
  describe();
  pixels_.emplace(h5in::open_dataset(file_, "/entry/events/pixels"), H5T_NATIVE_UINT32);
  counts_.emplace(h5in::open_dataset(file_, "/entry/events/counts"),
                  dtype_ == Dtype::float32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_UINT32);
  const std::uint64_t listed = std::min(pixels_->size(), counts_->size());
  if (std::min({starts_.size(), lengths_.size(), left_out_.size()}) < frames()) {
    throw InputError("the events of {} are damaged", name_);
  }
  for (std::size_t i = 0; i < frames(); ++i) {
    if (present_[i] == 0) left_out_[i] = 0;
    if (left_out_[i] != 0) present_[i] = 0;
    if (present_[i] != 0 && (lengths_[i] > description_.shape.pixels() || starts_[i] > listed ||
                             lengths_[i] > listed - starts_[i])) {
      throw InputError("the events of frame {} of {} are damaged", i, name_);
    }
  }
}

std::string StoredEvents::text(const std::string& path_in_entry) const {
  const auto held = h5::lock();
  return entry_text(file_, path_in_entry);
}

void StoredEvents::describe() {
  auto sides = entry_numbers<std::uint64_t>(file_, "process/frame_shape", 2);
  sides.resize(2);
  const std::size_t pixels = (description_.shape = checked_shape(sides[0], sides[1])).pixels();
  dtype_ = dtype_named(text("events/frame_dtype"));
  description_.poni_text = text("process/poni");
  description_.masked_pixels = entry_numbers<std::uint32_t>(file_, "events/masked_pixels", pixels);
  std::erase_if(description_.masked_pixels, [&](std::uint32_t pixel) { return pixel >= pixels; });
  const auto known = [&](const std::string& path) { return known_number(file_, "xpcs/instrument/" + path); };
  frame_time_ = known("detector/frame_time");
  count_time_ = known("detector/count_time");
  description_.beam_centre = {known("detector/beam_center_x").value_or(no_value),
                              known("detector/beam_center_y").value_or(no_value)};
  if (const auto kev = known("incident_beam/incident_energy")) description_.wavelength = kev_of(1) / *kev;
  if (!h5in::has_dataset(file_, "/entry/xpcs/instrument/masks/dynamic_roi_map")) return;
  Regions& regions = description_.regions;
  const auto labels = entry_numbers<std::uint16_t>(file_, "xpcs/instrument/masks/dynamic_roi_map", pixels);
  regions.labels.assign(labels.begin(), labels.end());
  regions.labels.resize(pixels);
  if (h5in::has_dataset(file_, "/entry/xpcs/instrument/masks/dynamic_q_list"))
    regions.radial = entry_numbers<double>(file_, "xpcs/instrument/masks/dynamic_q_list", 1 << 16);
  for (const std::string& units :
       h5in::texts_at(file_, "/entry/xpcs/instrument/masks/dynamic_q_list", "units"))
    regions.units = units;
  regions.count =
      std::max(std::ranges::max(regions.labels), static_cast<std::uint32_t>(regions.radial.size()));
  if (h5in::has_dataset(file_, "/entry/xpcs/instrument/masks/static_roi_map")) read_static_bins();
}

void StoredEvents::read_static_bins() {
  Regions& regions = description_.regions;
  const std::size_t pixels = regions.labels.size();
  const double stated = known_number(file_, "xpcs/instrument/masks/static_bins").value_or(0);
  const auto map = entry_numbers<std::uint32_t>(file_, "xpcs/instrument/masks/static_roi_map", pixels);
  if (map.size() != pixels || !(stated > 1 && stated * std::max(regions.count, 1U) <= most_static_bins))
    throw InputError("the static bins of {} are damaged", name_);
  static_bins_ = static_cast<std::uint32_t>(stated);
  // The map counts through all regions, and the labels from 0 in each.
  std::vector<std::uint32_t> first(regions.count + 1, ~0U);
  for (std::size_t i = 0; i < pixels; ++i)
    first[regions.labels[i]] = std::min(first[regions.labels[i]], map[i]);
  regions.static_labels.resize(pixels);
  for (std::size_t i = 0; i < pixels; ++i) regions.static_labels[i] = map[i] - first[regions.labels[i]];
  if (std::ranges::max(regions.static_labels) >= static_bins_)
    throw InputError("the static bins of {} are damaged", name_);
}

void StoredEvents::read(std::uint64_t frame, std::uint32_t* pixels, std::uint32_t* counts) const {
  const hsize_t start = starts_[frame], length = count(frame);
  if (length == 0) return;
  pixels_.value().read(start, {pixels, length});
  counts_.value().read(start, {counts, length});
  if (std::adjacent_find(pixels, pixels + length, std::greater_equal()) != pixels + length ||
      pixels[length - 1] >= description_.shape.pixels()) {
    throw InputError("the events of frame {} of {} are damaged", frame, name_);
  }
}

}  // namespace scatterd
