#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>

#include "daemon/base/files.hpp"
#include "daemon/calibration/geometry/geometry.hpp"
#include "daemon/calibration/geometry/units.hpp"
#include "daemon/formats/image.hpp"
#include "daemon/formats/npy_header.hpp"
#include "daemon/stages/route.hpp"
#include "proto/names.hpp"
#include "proto/text.hpp"
#include "scatterd/config.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/command.hpp"
#include "tools/scatter/init/commented_config.hpp"
#include "tools/scatter/init/experiment.hpp"
#include "tools/scatter/init/pyfai_job.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;
using Section = nlohmann::ordered_json;

struct Options {
  std::string source;
  std::string output = "scatterd.json";
  std::string protocol = "native";
  std::string connect = "127.0.0.1";
  std::string directory = "out";
  std::vector<std::string> masks;
  std::uint64_t publish_port = 5556, http_port = 8080;
  Experiment experiment;
  bool force = false;
};

/// A bare host gets the port on which a DECTRIS detector serves the protocol.
std::string address_of(const Options& options) {
  const std::string& given = options.connect;
  if (given.find("://") != std::string::npos) return given;
  if (given.find(':') != std::string::npos && !given.ends_with(']')) return "tcp://" + given;
  return fmt::format("tcp://{}:{}", given, usual_port(protocol_named(options.protocol)));
}

/// Returns `location` as the config should name it. A file within `folder` gets a relative path, so that the
/// folder can be moved as a whole.
std::string seen_from(const fs::path& folder, const std::string& location) {
  const fs::path file = file_of(location);
  const fs::path whole = fs::weakly_canonical(fs::absolute(file).parent_path()) / file.filename();
  const fs::path relative = whole.lexically_relative(fs::weakly_canonical(folder));
  return (*relative.begin() == ".." ? whole : relative).string() + location.substr(file.string().size());
}

PyfaiJob job_for_poni(const Geometry& geometry) {
  const Binning usual;
  return {.corrections = {{"solid_angle", true}},
          .integration = {{"bins", usual.bins},
                          {"unit", geometry.wavelength ? usual.unit : "2th_deg"},
                          {"split", "bbox"},
                          {"errors", "poisson"}}};
}

Image mean_of(const std::vector<std::string>& locations) {
  Image mean = read_mean_image(locations.front());
  std::vector<double> sums(mean.values.begin(), mean.values.end());
  for (const std::string& location : std::span(locations).subspan(1)) {
    const Image image = read_mean_image(location);
    if (image.shape != mean.shape)
      throw InputError("{} has another shape than {}", location, locations.front());
    std::ranges::transform(sums, image.values, sums.begin(), std::plus());
  }
  std::ranges::transform(sums, mean.values.begin(), [&](double sum) {
    return static_cast<float>(sum / static_cast<double>(locations.size()));
  });
  return mean;
}

/// Also checks the geometry, unit and images as the daemon would, so that only a usable config is written.
/// The mean of several darks or flats is added to `files`, under a name beside the config's.
PyfaiJob job_from_json(const fs::path& source, std::string_view text, const fs::path& config,
                       std::map<fs::path, std::string>& files) {
  const fs::path config_folder = fs::absolute(config).parent_path();
  try {
    PyfaiJob job = parse_pyfai_job(text, fs::absolute(source).parent_path());
    const Geometry geometry = parse_poni(job.poni_text, config_folder);
    for (const Section& axis : {job.integration, job.integration.value("second_axis", job.integration)})
      [[maybe_unused]] const RadialUnit unit(axis["unit"].get<std::string>(), geometry.wavelength);
    for (const auto& [role, value] : job.corrections.items()) {
      if (value.is_array()) {
        const Image mean = mean_of(value.get<std::vector<std::string>>());
        const fs::path path = fs::path(config).replace_extension(fmt::format(".{}.npy", role));
        detector_mask(geometry, mean.shape);
        files[path] = npy_header_for("<f4", mean.shape).append(text_of(bytes_of(std::span(mean.values))));
        value = path.filename();
      } else if (value.is_string()) {
        detector_mask(geometry, (role == "mask" ? read_image : read_mean_image)(value).shape);
        value = seen_from(config_folder, value);
      }
    }
    return job;
  } catch (const InputError& error) {
    throw InputError("{}: {}", quoted_text(source.string()), error.what());
  }
}

std::string name_for(const Section& integration) {
  if (integration.contains("azimuth_bins")) return "cake";
  if (integration.contains("second_axis")) return integration["second_axis"].contains("bins") ? "map" : "cut";
  const std::string quantity = label_of(integration["unit"].get<std::string>()).quantity;
  if (quantity == "2theta") return "tth";
  return quantity.size() == 1 ? quantity : "radial";
}

void add_masks(Section& corrections, const Options& options, const Geometry& geometry,
               const fs::path& folder) {
  if (options.masks.empty()) return;
  Section masks = corrections.contains("mask") ? Section::array({corrections["mask"]}) : Section::array();
  for (const std::string& mask : options.masks) {
    detector_mask(geometry, read_image(mask).shape);
    masks.push_back(seen_from(folder, mask));
  }
  corrections["mask"] = masks.size() == 1 ? masks[0] : masks;
}

Section config_for(const Options& options, const fs::path& poni, const Geometry& geometry,
                   const PyfaiJob& job) {
  const fs::path folder = fs::absolute(options.output).parent_path();
  Section integration{{"name", ""}};
  integration.update(job.integration);
  if (!options.experiment.unit.empty()) {
    if (integration.contains("radial_range") && options.experiment.range.empty())
      throw InputError("the source has a range in its own unit, so --unit needs --range");
    integration["unit"] = canonical_unit(options.experiment.unit);
    [[maybe_unused]] const RadialUnit unit(integration["unit"].get<std::string>(), geometry.wavelength);
  }
  integration["name"] = name_for(integration);
  const Section input{{"protocol", options.protocol}, {"connect", address_of(options)}};
  Section config{{"inputs", Section::array({input})},
                 {"geometry", seen_from(folder, poni)},
                 {"corrections", job.corrections},
                 {"integrations", Section::array({integration})}};
  add_masks(config["corrections"], options, geometry, folder);
  Experiment experiment = options.experiment;
  for (std::string& cif : experiment.phases) cif = seen_from(folder, cif);
  experiment.apply_to(config, shape_of(geometry));
  config["publish"] = {{"bind", fmt::format("tcp://127.0.0.1:{}", options.publish_port)}};
  config["write"] = {{"directory", options.directory}};
  config["stats"] = {{"listen", fmt::format("127.0.0.1:{}", options.http_port)}};
  return config;
}

void print_advice(const Section& config, const std::string& monitor_name) {
  const Section& integration = config["integrations"][0];
  const auto unit = integration["unit"].get<std::string>();
  if (integration.contains("second_axis")) {
    fmt::print("the axes are {} and {}\n", unit, integration["second_axis"]["unit"].get<std::string>());
  } else {
    fmt::print("the curves' axis is {}; `scatter export --unit` converts it\n", unit);
  }
  if (!monitor_name.empty()) {
    fmt::print(
        "every frame needs a monitor; to take it from the files' headers, give `--value monitor=KEY` with "
        "the key {}\n",
        quoted_text(monitor_name));
  }
  if (!config["corrections"].contains("polarization"))
    fmt::print(
        "polarization is not corrected; at a synchrotron, set corrections.polarization (about 0.99)\n");
}

/// Writes none of the files if one of them exists and may not be replaced.
void write_files(const std::map<fs::path, std::string>& files, const Options& options) {
  for (const auto& [path, text] : files) {
    if (!fs::exists(fs::symlink_status(path))) continue;
    if (fs::exists(path) && fs::equivalent(path, options.source)) {
      throw InputError("{} is the file being read; choose another --output", quoted_text(path.string()));
    }
    if (!options.force) {
      throw InputError("{} exists; choose another --output, or give --force", quoted_text(path.string()));
    }
  }
  for (const auto& [path, text] : files) {
    (options.force ? write_file : write_new_file)(path, bytes_of(text));
    fmt::print("wrote {}\n", path.string());
  }
}

int run(const Options& options) {
  const fs::path output = options.output;
  if (!output.has_filename() || fs::is_directory(output) ||
      lowercase(output.extension().string()) == ".poni") {
    throw InputError("--output must name a config file, such as scatterd.json, not {}",
                     quoted_text(options.output));
  }
  const fs::path folder = fs::absolute(output).parent_path();
  const std::string text = read_text_file(options.source);
  const bool is_json = trimmed(text).starts_with('{') || lowercase(options.source).ends_with(".json");
  const bool has_preset = !options.experiment.preset.empty();
  if (is_json && has_preset)
    throw InputError("--preset needs a PONI file, since pyFAI's file has its own settings");
  std::map<fs::path, std::string> files;
  const std::optional<PyfaiJob> stored =
      is_json ? std::optional(job_from_json(options.source, text, output, files)) : std::nullopt;
  const Geometry geometry = stored ? parse_poni(stored->poni_text, folder) : read_poni(options.source);
  const PyfaiJob job = stored.value_or(job_for_poni(geometry));
  const fs::path poni = is_json ? fs::path(output).replace_extension(".poni") : fs::path(options.source);

  const Section config = config_for(options, poni, geometry, job);
  files[output] = has_preset ? commented_config(config) : config.dump(2) + "\n";
  with_files_loaded(parse_config(files[output], folder));
  if (is_json) files[poni] = job.poni_text;
  write_files(files, options);
  print_advice(config, job.monitor_name);
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  std::vector<Argument> arguments{
      {"SOURCE", &options->source, "A PONI file, or a JSON file saved by pyFAI-integrate", true},
      {"--output", &options->output, "The config to write"},
      {"--force", &options->force, "Replace files that exist"},
      {"--protocol", &options->protocol, "What the detector sends", false, protocol_names()},
      {"--connect", &options->connect, "The detector: HOST, HOST:PORT or a ZeroMQ address"},
      {"--publish-port", &options->publish_port, "The port on loopback for subscribers"},
      {"--http-port", &options->http_port, "The port on loopback for the page"},
      {"--directory", &options->directory, "The folder for the result files, as seen from the config"},
      {"--mask", &options->masks,
       "An image that is not 0 where pixels are to be left out; it may be repeated"}};
  std::ranges::move(options->experiment.arguments(), std::back_inserter(arguments));
  return {arguments, [options] { return run(*options); }};
}

const Subcommand init("init", "Write a config from a PONI file or a pyFAI-integrate file", make);

}  // namespace
}  // namespace scatterd
