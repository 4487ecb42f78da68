#include "tools/scatter/export/curve_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "daemon/base/files.hpp"
#include "daemon/base/log.hpp"
#include "daemon/formats/stored_fibre.hpp"
#include "daemon/outputs/nexus/file_name.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view label_of_all = "all";

const char* extension_of(CurveFormat format) {
  constexpr std::array extensions{"xye", "dat", "csv", "fxye", "dat", "h5"};
  return extensions.at(static_cast<std::size_t>(format));
}

/// Gives the unit to convert to, or an empty one if the stored axis is to stay.
std::string unit_for(CurveFormat format, const CurveExport& options, const std::string& stored_unit) {
  if (format == CurveFormat::fxye) {
    if (!options.unit.empty() && options.unit != "2th_deg")
      throw InputError("an FXYE file has 2θ in centidegrees, so it cannot have --unit {}", options.unit);
    return "2th_deg";
  }
  if (format == CurveFormat::atsas || format == CurveFormat::nxcansas) {
    if (options.angstroms || (!options.unit.empty() && !is_q(options.unit)))
      throw InputError(
          "--atsas and --nxcansas have q, so they take only q_nm^-1 or q_A^-1, and no --wavelength");
    if (options.unit.empty() && !is_q(stored_unit)) return "q_nm^-1";
  }
  return options.unit.empty() && options.angstroms ? "2th_deg" : options.unit;
}

}  // namespace

CurveWriter::CurveWriter(const StoredCurves& stored, const CurveExport& options, const Pooling& pooling,
                         std::string stem)
    : options_(options),
      pooling_(pooling),
      stem_(std::move(stem)),
      heading_{.series = entry_text(stored.file(), "title"),
               .integration = stored.name(),
               .intensity_units = stored.intensity_units(),
               .dat_has_values =
                   options.header_values || (pooling.rows != CurveRows::frames && !pooling.stands_in)} {
  for (const auto& [format, folder] : options.folders) add_output(stored, format, folder);
  choose_sectors(stored);
  const std::vector<std::string> names = stored.value_names();
  if (!options.temperature.empty() && std::ranges::count(names, options.temperature) == 0)
    throw InputError("--temperature is {}, but the values of these curves are: {}",
                     quoted_text(options.temperature),
                     names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
  if (!options.background.empty()) background_.emplace(options.background, options.scale, stored);
  average_table_.emplace_back("curve,frames");
  for (const std::string& name : names) average_table_[0] += ',' + csv_cell(name);
}

void CurveWriter::add_output(const StoredCurves& stored, CurveFormat format, const std::string& folder) {
  const std::map<CurveFormat, const char*> needing_errors{
      {CurveFormat::xye, ".xye"}, {CurveFormat::fxye, "FXYE"}, {CurveFormat::atsas, "ATSAS"}};
  if (needing_errors.contains(format) && !stored.has_errors())
    throw InputError("an {} file needs errors, and this integration has none; use --dat or --csv",
                     needing_errors.at(format));
  const std::string unit = unit_for(format, options_, stored.unit());
  const bool is_plain =
      format == CurveFormat::xye || format == CurveFormat::dat || format == CurveFormat::csv;
  writes_values_ |= !is_plain || options_.header_values || options_.one_file;
  const bool rising = options_.rising || options_.one_file || !is_plain;
  outputs_.push_back({format, folder, make_axis(stored, unit, options_.angstroms, rising)});
  if (format == CurveFormat::xye && unit.empty() && stored.unit() != "2th_deg" && !stored.fibre().grazing) {
    log_warning(
        "an .xye file does not say that its x is {}; Rietveld programs expect 2θ, which --unit 2th_deg gives",
        stored.unit());
  }
  const CurveAxis& axis = outputs_.back().axis;
  if (format == CurveFormat::xye && axis.positions[axis.bins.front()] > axis.positions[axis.bins.back()])
    log_warning("x falls from line to line, which some programs refuse; --rising turns it round");
}

void CurveWriter::choose_sectors(const StoredCurves& stored) {
  if (!options_.sectors) return sectors_.push_back({0, "", ""});
  const std::vector<double>& azimuths = stored.azimuths();
  if (const auto absent = options_.sectors->named_from(azimuths.size()))
    throw InputError("--sectors asks for {}, but {} has {} sectors, from 0", *absent,
                     quoted_text(stored.name()), azimuths.size());
  const bool is_map = stored.fibre().second_axis.has_value();
  const AxisLabel label = second_label(stored.fibre());
  const std::string &quantity = label.quantity, &units = label.units;
  const double scale = is_map ? 1e7 : 1e4;  // The rows of a small-angle map in radians are very close.
  options_.sectors->each(azimuths.size(), [&](std::uint64_t index) {
    // Rounding errors stay out of the name, and adding 0 takes the sign from a zero.
    const double centre = std::round(azimuths[index] * scale) / scale + 0.0;
    const std::string note = is_map ? fmt::format("{}: {} {}, the centre of row {} of {}", quantity, centre,
                                                  units, index, azimuths.size())
                                    : fmt::format("Azimuth: {} degrees, the centre of sector {} of {}",
                                                  centre, index, azimuths.size());
    sectors_.push_back({index, fmt::format("_{}_{}", safe_stem(quantity), centre), note});
  });
}

fs::path CurveWriter::path_for(const Output& output, const std::string& label) const {
  return output.folder / fmt::format("{}_{}.{}", stem_, label, extension_of(output.format));
}

std::optional<fs::path> CurveWriter::value_table_path() const {
  const auto csv = options_.folders.find(CurveFormat::csv);
  const bool is_one_pool = pooling_.stands_in || (pooling_.pools && pooling_.group_size == 0);
  if (csv == options_.folders.end() || is_one_pool) return std::nullopt;
  const char* const ending = pooling_.gives_frames()                      ? "_frames.csv"
                             : pooling_.pools                             ? "_average_values.csv"
                             : pooling_.rows == CurveRows::group_averages ? "_group_values.csv"
                                                                          : "_series_average_values.csv";
  return fs::path(csv->second) / (stem_ + ending);
}

void CurveWriter::check_room(const StoredCurves& stored, const CurveChoice& choice) const {
  if (const auto table = value_table_path()) check_is_free(*table);
  if (options_.one_file) {
    const std::uint64_t each = 16 * stored.radial().size() + 64 * stored.value_names().size() + 512;
    const std::uint64_t curves = choice.curves.size() * sectors_.size(), mebibytes = curves * each >> 20;
    if (mebibytes >= options_.memory_mb)
      throw InputError("{} curves in one file need {} MiB; choose fewer, or raise --memory-mb from {}",
                       curves, mebibytes + 1, options_.memory_mb);
    for (const Output& output : outputs_) check_is_free(path_for(output, std::string(label_of_all)));
    return;
  }
  for (const ChosenCurve& chosen : choice.curves) {
    const std::string label = label_for(stored, pooling_, chosen);
    for (const Sector& sector : sectors_) {
      for (const Output& output : outputs_) check_is_free(path_for(output, label + sector.label));
    }
  }
}

void CurveWriter::write(StoredCurves& stored, const ChosenCurve& chosen) {
  LabelledCurve whole = read_chosen(stored, pooling_, chosen);
  if (pooling_.pools && writes_values_) whole.notes.emplace_back("Values: means over these frames");
  const Binning& fibre = stored.fibre();
  if (fibre.grazing) {
    whole.notes.push_back(fmt::format("Grazing: incidence {} degrees, tilt {} degrees, sample orientation {}",
                                      fibre.grazing->incidence_deg, fibre.grazing->tilt_deg,
                                      fibre.grazing->sample_orientation));
  }
  if (is_line_cut(fibre)) whole.notes.push_back("Pixels: " + cut_of(fibre));
  if (background_) {
    background_->subtract_from(whole.curve);
    whole.notes.push_back(background_->note());
  }
  if (options_.subtracted)
    whole.notes.emplace_back("Background: subtracted as the config of the series says");
  for (const auto& [name, value] : whole.values) {
    if (name == options_.temperature && std::isfinite(value)) whole.kelvins = value;
  }
  if (!options_.temperature.empty() && !whole.kelvins && !std::exchange(told_of_temperature_, true))
    log_warning("the curve {} is the first that has no {}", whole.label, quoted_text(options_.temperature));
  if (!pooling_.gives_frames()) {
    std::string& line = average_table_.emplace_back(fmt::format(
        "{},{}", whole.label, pooling_.pools ? chosen.pooled.size() : stored.frames_in(chosen.row)));
    for (const auto& [name, value] : whole.values) line += ',' + csv_number(value);
  }

  const std::size_t bins = stored.radial().size();
  for (const Sector& sector : sectors_) {
    const auto part_of = [&](std::span<const double> all) {
      if (!all.empty()) all = all.subspan(sector.index * bins, bins);
      return std::vector(all.begin(), all.end());
    };
    LabelledCurve one{whole.label + sector.label, whole.notes, whole.values, whole.kelvins,
                      Curve{part_of(whole.curve.intensity), part_of(whole.curve.sigma)}};
    if (!sector.note.empty()) one.notes.push_back(sector.note);
    put(std::move(one));
  }
}

void CurveWriter::put(LabelledCurve one) {
  if (std::ranges::any_of(outputs_,
                          [&](const Output& output) { return one.filled_bins(output.axis).empty(); })) {
    ++empty_;
    return;
  }
  ++written_;
  if (options_.one_file) return together_.push_back(std::move(one));
  for (const Output& output : outputs_)
    write_curve(path_for(output, one.label), output.format, heading_, output.axis, one);
}

void CurveWriter::finish() const {
  if (written_ == 0 && empty_ > 0) throw InputError("the chosen curves have only empty bins");
  for (const Output& output : outputs_) {
    if (together_.empty()) break;
    write_curves_together(path_for(output, std::string(label_of_all)), output.format, heading_, output.axis,
                          together_);
  }
  if (const auto path = value_table_path(); path && !pooling_.gives_frames()) {
    NewTextFile out(*path);
    for (const std::string& line : average_table_) out.write_line(line);
    out.finish();
  }
}

std::string CurveWriter::summary() const {
  std::string lines;
  if (options_.sectors) lines += fmt::format("their sectors make {} curves\n", written_);
  if (empty_ > 0) lines += fmt::format("{} curves have only empty bins, and are left out\n", empty_);
  if (background_) lines += background_->note() + '\n';
  std::set<std::string> units;
  for (const Output& output : outputs_)
    units.insert(output.format == CurveFormat::fxye ? "2θ in centidegrees" : output.axis.unit);
  return lines + fmt::format("x is {}", fmt::join(units, " or "));
}

}  // namespace scatterd
