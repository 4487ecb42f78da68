#include "tools/scatter/simulation/outputs.hpp"

#include <array>

#include "daemon/base/files.hpp"
#include "daemon/base/interrupt.hpp"
#include "daemon/calibration/geometry/detector.hpp"
#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/formats/hdf5/filters.hpp"
#include "proto/codecs/cbf.hpp"
#include "proto/json.hpp"
#include "proto/names.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/files/names.hpp"
#include "tools/scatter/new_hdf5_file.hpp"
#include "tools/scatter/simulation/calibrant_frame.hpp"
#include "tools/scatter/simulation/speckle_set_up.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

void write_unless_same(const fs::path& path, std::string_view text) {
  const auto is_same = [&] {
    if (text.find('\0') == std::string_view::npos) return read_text_file(path) == text;
    return text_of(read_file(path, max_text_bytes + text.size())) == text;
  };
  if (!fs::exists(path) || !is_same()) write_new_file(path, bytes_of(text));
}

/// Describes the geometry as a detector does, which is without its tilt.
DetectorInfo detector_of(const Workload& workload, double rate) {
  const Geometry geometry = parse_poni(workload.poni_text, workload.poni_folder);
  const auto [height, width] = geometry.detector->pixel;
  const auto [beam_x, beam_y] = beam_centre(geometry);
  return {.description = "simulated " + geometry.detector->name,
          .shape = workload.format.shape,
          .pixel_x = width,
          .pixel_y = height,
          .beam_x = beam_x / width,
          .beam_y = beam_y / height,
          .distance = geometry.distance,
          .wavelength = geometry.wavelength,
          .frame_time = rate > 0 ? std::optional(1 / rate) : std::nullopt};
}

h5::Handle create_stack(hid_t file, const FrameFormat& format, std::uint64_t length) {
  constexpr std::string_view doing = "create the stack";
  const std::array<hsize_t, 3> sizes{length, format.shape.rows, format.shape.columns};
  const std::array<hsize_t, 3> chunk{1, format.shape.rows, format.shape.columns};
  const std::array<hsize_t, 3> limits{H5S_UNLIMITED, format.shape.rows, format.shape.columns};
  const h5::Handle creation(H5Pcreate(H5P_DATASET_CREATE), doing);
  h5::check(H5Pset_chunk(creation, 3, chunk.data()), doing);
  h5in::register_filters();  // so that the file has the name of its filter
  h5in::declare_encoding(creation, format);
  const h5::Handle links(H5Pcreate(H5P_LINK_CREATE), doing);
  h5::check(H5Pset_create_intermediate_group(links, 1), doing);
  const std::array<hid_t, 7> types{H5T_STD_U8LE,  H5T_STD_I8LE,  H5T_STD_U16LE, H5T_STD_I16LE,
                                   H5T_STD_U32LE, H5T_STD_I32LE, H5T_IEEE_F32LE};
  const h5::Handle space(H5Screate_simple(3, sizes.data(), limits.data()), doing);
  return {H5Dcreate2(file, "/entry/data/data", types.at(static_cast<std::size_t>(format.dtype)), space, links,
                     creation, H5P_DEFAULT),
          doing};
}

/// Gives the address to which a peer on this machine connects, with loopback in place of a wildcard.
std::string connectable_address(std::string address) {
  for (const std::string_view anywhere : {"//*:", "//0.0.0.0:"}) {
    if (const std::size_t at = address.find(anywhere); at != std::string::npos) {
      address.replace(at, anywhere.size(), "//127.0.0.1:");
    }
  }
  return address;
}

}  // namespace

SimulatedSeries::SimulatedSeries(const Workload& workload, std::string name, std::uint64_t length,
                                 std::uint64_t seed, std::uint64_t distinct)
    : workload_(workload),
      name_(std::move(name)),
      length_(length),
      seed_(seed),
      encoded_(workload.speckle ? speckle_frames(*workload.speckle, workload.format, seed, length)
                                : FrameGenerator(workload).encoded_frames(seed, std::min(length, distinct))) {
}

SimulatedSeries::SimulatedSeries(const Sample& sample, const SampleSeries& series, std::uint64_t seed,
                                 EncodedFrames frames)
    : workload_(sample.detector),
      name_(series.name),
      length_(series.length),
      seed_(seed),
      encoded_(std::move(frames)),
      value_names_(sample.value_names),
      exposure_(series.exposure),
      is_lost_(series.is_lost) {}

Frame SimulatedSeries::frame(std::uint64_t id) const {
  Exposure exposure = exposure_ ? exposure_(id) : Exposure();
  return {.id = id,
          .format = workload_.format,
          .data = encoded_[id % encoded_.size()],
          .monitor = exposure.monitor,
          .values = std::move(exposure.values)};
}

void SimulatedSeries::write_values(const Node& entry) const {
  std::map<std::string, std::vector<double>> columns;
  for (std::uint64_t id = 0; id < length_; ++id) {
    const Frame next = frame(id);
    columns["monitor"].push_back(next.monitor);
    for (std::size_t i = 0; i < value_names_.size(); ++i) columns[value_names_[i]].push_back(next.values[i]);
  }
  const Node values = entry.group("values", "NXcollection");
  for (const auto& [name, column] : columns) values.list(name, column);
}

void SimulatedSeries::send(Sender& sender, std::size_t frames_per_message, Progress& progress) const {
  sender.send(StartMessage{.series = name_,
                           .frames = length_,
                           .meta = dumped({{"simulated", workload_.name}, {"seed", seed_}}),
                           .detector = detector_of(workload_, sender.rate())});
  Message message = FramesMessage{.series = name_};
  std::vector<Frame>& frames = std::get<FramesMessage>(message).frames;
  std::uint64_t id = 0;
  while (id < length_ && !interrupted()) {
    frames.clear();
    for (; id < length_ && frames.size() < frames_per_message; ++id) {
      if (!is_lost_ || !is_lost_(id)) frames.push_back(frame(id));
    }
    if (!frames.empty()) sender.send(message);
    for (const Frame& sent : frames) progress.add(sent, sent.data.size());
  }
  sender.send(EndMessage{name_, id});
}

void SimulatedSeries::write_cbf_files(const fs::path& folder, Progress& progress) const {
  for (std::uint64_t id = 0; id < length_ && !interrupted(); ++id) {
    const Frame next = frame(id);
    write_new_file(folder / numbered_cbf_name(name_, id), make_cbf({next.format, next.data}));
    progress.add(next, next.data.size());
  }
}

void SimulatedSeries::write_stack(const fs::path& path, Progress& progress) const {
  const std::string doing = "write " + path.string();
  write_new_hdf5(path, [&](const Node& root) {
    h5::Handle stack = create_stack(root.id(), workload_.format, length_);
    for (std::uint64_t id = 0; id < length_ && !interrupted(); ++id) {
      const Frame next = frame(id);
      const std::array<hsize_t, 3> corner{id, 0, 0};
      h5::check(H5Dwrite_chunk(stack, H5P_DEFAULT, 0, corner.data(), next.data.size(), next.data.data()),
                doing);
      progress.add(next, next.data.size());
    }
    stack.close(doing);
    if (exposure_) write_values(root.open("entry"));
  });
}

void write_poni(const Workload& workload, const fs::path& path) {
  write_unless_same(path, workload.poni_text);
}

std::string write_preparations(const Sample& sample, std::uint64_t seed, const fs::path& folder) {
  const Geometry geometry = parse_poni(sample.detector.poni_text, sample.detector.poni_folder);
  const fs::path frame = (folder / (lowercase(sample.calibrant) + ".cbf")).lexically_normal();
  write_unless_same(frame, text_of(calibrant_cbf(sample, seed)));
  std::string lines = fmt::format("wrote {}: {} at a wavelength of {} m, on pixels of {} m\n", frame.string(),
                                  sample.calibrant, geometry.wavelength.value(), geometry.detector->pixel[0]);
  for (const auto& [name, content] : sample.files) {
    write_unless_same(folder / name, content);
    lines += fmt::format("wrote {}\n", (folder / name).lexically_normal().string());
  }
  return lines;
}

void write_config(const Workload& workload, const SenderOptions& sender, const fs::path& poni,
                  const fs::path& path, const Sample* sample) {
  nlohmann::ordered_json config{{"name", workload.name}};
  for (const Endpoint& link : sender.links) {
    config["inputs"].push_back({{"protocol", name_of(sender.protocol)},
                                {link.bind ? "connect" : "bind", connectable_address(link.address)}});
  }
  config["geometry"] = fs::proximate(poni, fs::absolute(path).parent_path()).string();
  config["corrections"] = {{"solid_angle", true}, {"polarization", simulated_polarization}};
  config["integrations"].push_back(
      {{"name", "q"}, {"bins", 1000}, {"unit", "q_nm^-1"}, {"split", "bbox"}, {"errors", "poisson"}});
  if (sample == nullptr && workload.rings < 1) config["events"] = {{"threshold", 1}};
  if (workload.speckle) config["xpcs"] = xpcs_section_for(*workload.speckle);
  if (sample != nullptr) {
    config.merge_patch(sample->settings);
    for (const auto& [name, content] : sample->files) write_unless_same(path.parent_path() / name, content);
  }
  config["publish"] = {{"bind", "tcp://127.0.0.1:5556"}};
  config["write"] = {{"directory", "out"}};
  config["stats"] = {{"listen", "127.0.0.1:8080"}};
  write_unless_same(path, config.dump(2) + "\n");
}

}  // namespace scatterd
