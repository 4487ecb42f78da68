#include "tools/scatter/export/curves.hpp"

#include <array>
#include <cmath>

#include "daemon/base/files.hpp"
#include "daemon/base/log.hpp"
#include "daemon/calibration/geometry/units.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "proto/text.hpp"
#include "scatterd/binning.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/export/stored_curves.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

class CurveExporter {
 public:
  CurveExporter(const fs::path& result, const CurveExport& options, const TextExportOptions& common)
      : options_(options),
        stored_(result, options.integration),
        name_(common.stem_for(result)),
        unit_(entry_text(stored_.file(), stored_.name() + "/reduction/input/unit")),
        about_(fmt::format("# {} of the series {}, reduced by scatterd\n", quoted_text(stored_.name()),
                           quoted_text(entry_text(stored_.file(), "title")))),
        radial_(stored_.radial()) {
    if (!options.xye.empty() && !stored_.has_errors())
      throw InputError("an .xye file needs errors, and this integration has none; use --dat or --csv");
    const std::string wavelength = stored_.name() + "/instrument/monochromator/wavelength";
    const std::optional<double> angstroms = known_number(stored_.file(), wavelength);
    if (angstroms) about_ += fmt::format("# Wavelength: {:.9g} angstrom\n", *angstroms);
    if (!options.unit.empty()) {
      convert_unit(radial_, unit_, options.unit,
                   angstroms ? std::optional(*angstroms * 1e-10) : std::nullopt);
      unit_ = canonical_unit(options.unit);
    } else if (!options.xye.empty() && unit_ != "2th_deg") {
      log_warning(
          "an .xye file does not say that its x is {}; Rietveld programs expect 2θ, which --unit 2th_deg "
          "gives",
          unit_);
    }
    if (stored_.has_only_average() &&
        (!options.average || common.first > 0 || common.last || common.every > 1))
      throw InputError("{} has only the average of the whole series; give --average, and choose no frames",
                       quoted_text(stored_.name()));
    const std::uint64_t length = stored_.states().size();
    common.each_frame(length, [&](std::uint64_t frame) {
      chosen_.push_back(frame);
      if (stored_.curve(frame)) usable_.push_back(frame);
    });
    if (usable_.empty())
      throw InputError("none of the chosen frames has a curve; the series has {} rows", length);
  }

  std::string run() const {
    std::vector<std::string> labels{"average"};
    if (!options_.average) labels.clear();
    for (std::size_t i = 0; !options_.average && i < usable_.size(); ++i)
      labels.push_back(fmt::format("{:05}", usable_[i]));
    for (const std::string& label : labels)
      each_format(label, [](const fs::path& path) { check_is_free(path); });
    if (!options_.csv.empty() && !options_.average)
      write_new_file(fs::path(options_.csv) / (name_ + "_frames.csv"), bytes_of(frame_table()));
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const Curve curve = options_.average ? stored_.pooled(usable_) : stored_.curve(usable_[i]).value();
      const std::string frames = stored_.has_only_average() ? "# Frames: all, pooled\n"
                                 : options_.average
                                     ? fmt::format("# Frames: {} pooled, from {} to {}\n", usable_.size(),
                                                   usable_.front(), usable_.back())
                                     : fmt::format("# Frame: {}\n", usable_[i]);
      each_format(labels[i], [&](const fs::path& path) {
        write_new_file(path, bytes_of(text(curve, path.extension(), frames)));
      });
    }
    const std::size_t without = chosen_.size() - usable_.size();
    if (stored_.has_only_average()) return "exported the average of the series\nx is " + unit_;
    return fmt::format("exported {}{} frames{}\nx is {}", options_.average ? "the average of " : "",
                       usable_.size(), without == 0 ? "" : fmt::format("; {} more have no curve", without),
                       unit_);
  }

 private:
  template <class Take>
  void each_format(const std::string& label, Take take) const {
    for (const auto& [folder, extension] :
         {std::pair(options_.xye, "xye"), {options_.dat, "dat"}, {options_.csv, "csv"}}) {
      if (!folder.empty()) take(fs::path(folder) / fmt::format("{}_{}.{}", name_, label, extension));
    }
  }

  /// Nine digits give a float32 back exactly.
  std::string text(const Curve& curve, const fs::path& extension, const std::string& frames) const {
    const bool errors = !curve.sigma.empty();
    const char separator = extension == ".csv" ? ',' : ' ';
    std::string lines;
    if (extension == ".csv") lines = csv_cell(unit_) + (errors ? ",I,sigma\n" : ",I\n");
    if (extension == ".dat")
      lines = about_ + frames + "# " + safe_stem(unit_) + (errors ? " I sigma\n" : " I\n");
    for (std::size_t bin = 0; bin < curve.intensity.size(); ++bin) {
      if (std::isnan(curve.intensity[bin]) || !std::isfinite(radial_[bin])) continue;
      lines += fmt::format("{:.8e}{}{:.8e}", radial_[bin], separator, curve.intensity[bin]);
      lines += errors ? fmt::format("{}{:.8e}\n", separator, curve.sigma[bin]) : "\n";
    }
    return lines;
  }

  std::string frame_table() const {
    std::string lines = "frame,state";
    std::vector<std::vector<double>> columns;
    for (const std::string& name : h5in::names_in(stored_.file(), "/entry/values")) {
      lines += ',' + csv_cell(name);
      columns.push_back(entry_numbers<double>(stored_.file(), "values/" + name));
    }
    for (const std::uint64_t frame : chosen_) {
      lines +=
          fmt::format("\n{},{}", frame, state_names.at(static_cast<std::size_t>(stored_.states()[frame])));
      for (const std::vector<double>& column : columns)
        lines += std::isnan(column.at(frame)) ? "," : fmt::format(",{}", column[frame]);
    }
    return lines + '\n';
  }

  const CurveExport& options_;
  StoredCurves stored_;
  std::string name_, unit_, about_;
  std::vector<double> radial_;
  std::vector<std::uint64_t> chosen_, usable_;
};

}  // namespace

std::string export_curves(const fs::path& result, const CurveExport& options,
                          const TextExportOptions& common) {
  const auto held = h5::lock();
  return CurveExporter(result, options, common).run();
}

}  // namespace scatterd
