#include "tools/scatter/command.hpp"

#include <numbers>

#include "daemon/base/files.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/calibrate/picture.hpp"

namespace scatterd::calibrate {
namespace {

struct Options {
  ExposureOptions exposure;
  std::string calibrant, output, picture;
  bool force = false;
};

std::vector<std::string> report(const Exposure& exposure, const Calibrant& calibrant,
                                const Solution& solution) {
  constexpr double degrees = 180 / std::numbers::pi;
  const Pose& pose = solution.pose;
  const double millimetres = exposure.pitch * 1e3;
  const std::string check =
      solution.stretch_error < 0.02
          ? fmt::format("the rings alone give {:.5g} m +- {:.2f}%", solution.stretch * exposure.wavelength,
                        100 * solution.stretch_error)
          : "the rings cannot check it, and the distance is only as right as it is";
  return {fmt::format("calibrant:   {}, {} arcs of {} rings{}", calibrant.name, solution.sightings.size(),
                      solution.rings,
                      exposure.frames > 1 ? fmt::format(", in the mean of {} frames", exposure.frames) : ""),
          fmt::format("residual:    {:.3f} pixels", solution.residual),
          fmt::format("beam centre: x {:.3f} +- {:.3f}, y {:.3f} +- {:.3f} pixels", pose.centre.x,
                      solution.centre_error.x, pose.centre.y, solution.centre_error.y),
          fmt::format("distance:    {:.4f} +- {:.4f} mm along the beam", pose.distance * millimetres,
                      solution.distance_error * millimetres),
          fmt::format("tilt:        {:.4f} +- {:.4f} degrees", pose.tilt() * degrees,
                      solution.tilt_error * degrees),
          fmt::format("wavelength:  {:.6g} m; {}", exposure.wavelength, check)};
}

/// Rings do not change as the detector turns about the beam, so Rot3 is 0.
std::string poni_text(const Exposure& exposure, const Pose& pose) {
  const Vec nearest = (pose.centre - pose.lean * pose.distance) * exposure.pitch;
  const double rot2 = std::asin(pose.lean.y), rot1 = -std::asin(pose.lean.x / std::cos(rot2));
  return fmt::format(
      "poni_version: 2.1\nDetector: {}\nDetector_config: {}\nDistance: {}\nPoni1: {}\nPoni2: {}\nRot1: {}\n"
      "Rot2: {}\nRot3: 0\nWavelength: {}\n",
      exposure.detector_name, exposure.detector_config,
      pose.distance * exposure.pitch * std::cos(pose.tilt()), nearest.y, nearest.x, rot1, rot2,
      exposure.wavelength);
}

void check_outputs(const Options& options, const std::filesystem::path& picture) {
  const auto same = [](const std::filesystem::path& a, const std::filesystem::path& b) {
    return weakly_canonical(absolute(a)) == weakly_canonical(absolute(b));
  };
  if (options.output.empty()) throw InputError("--output needs a file's name");
  if (same(options.output, picture)) throw InputError("--output and --picture are both {}", picture.string());
  for (const std::filesystem::path& output : {std::filesystem::path(options.output), picture}) {
    for (const std::string& input :
         {options.exposure.frame, options.exposure.mask, options.exposure.detector, options.calibrant}) {
      if (!input.empty() && same(file_of(input), output)) throw InputError("{} is an input", output.string());
    }
    if (!options.force && exists(output))
      throw InputError("{} exists; give --force to replace it", output.string());
  }
}

int run(const Options& options) {
  const std::filesystem::path picture = options.picture.empty()
                                            ? std::filesystem::path(options.output).replace_extension(".png")
                                            : std::filesystem::path(options.picture);
  check_outputs(options, picture);
  const Exposure exposure = read_exposure(options.exposure);
  const Calibrant calibrant = find_calibrant(options.calibrant, exposure.wavelength);
  const Solution solution = solve(exposure, calibrant);

  std::string printed,
      poni = fmt::format("# Made by scatter calibrate from {}\n", quoted_text(options.exposure.frame));
  for (const std::string& line : report(exposure, calibrant, solution)) {
    printed += line + "\n";
    poni += "# " + line + "\n";
  }
  poni += poni_text(exposure, solution.pose);
  const auto write = options.force ? write_file : write_new_file;
  write(picture, draw_rings(exposure, calibrant, solution));
  write(options.output, bytes_of(poni));
  fmt::print("{}wrote {} and {}\n", printed, options.output, picture.string());
  return 0;
}

Command make() {
  const auto options = std::make_shared<Options>();
  ExposureOptions& exposure = options->exposure;
  return {{{"FRAME", &exposure.frame, "An image of the calibrant, or a stack to average", true},
           {"--calibrant", &options->calibrant, "LaB6, CeO2, Si, Al2O3, AgBh or a CIF file", true},
           {"--output", &options->output, "The PONI file to write", true},
           {"--detector", &exposure.detector, "A model, such as Pilatus2M, or a NeXus detector file"},
           {"--pixel", &exposure.pixel, "The pixel size in metres, for a detector with no model"},
           {"--wavelength", &exposure.wavelength, "In metres; by default the one that the file states"},
           {"--energy", &exposure.energy, "In keV, in place of --wavelength"},
           {"--mask", &exposure.mask, "An image that is not 0 where pixels are to be left out"},
           {"--flip-mask", &exposure.flip_mask, "Turn the mask upside down, as those of Dioptas need"},
           {"--orientation", &exposure.orientation, "pyFAI's number, 1 to 4; Dioptas has 2"},
           {"--picture", &options->picture, "The PNG file with the rings; by default beside the PONI file"},
           {"--force", &options->force, "Replace the two files if they exist"}},
          [options] { return run(*options); }};
}

const Subcommand registered("calibrate", "Make a PONI file from a frame of a calibrant", make);

}  // namespace
}  // namespace scatterd::calibrate
