#include "tools/scatter/export/curve_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/outputs/nexus/file_name.hpp"
#include "proto/text.hpp"
#include "tools/scatter/export/nxcansas.hpp"
#include "tools/scatter/export/text_export.hpp"

namespace scatterd {
namespace {

/// Nine digits give a float32 back exactly.
void write_points(NewTextFile& out, const CurveAxis& axis, const LabelledCurve& one, char separator,
                  double x_factor = 1) {
  const Curve& curve = one.curve;
  for (const std::size_t bin : one.filled_bins(axis)) {
    std::string line =
        fmt::format("{:.8e}{}{:.8e}", x_factor * axis.positions[bin], separator, curve.intensity[bin]);
    if (!curve.sigma.empty()) line += fmt::format("{}{:.8e}", separator, curve.sigma[bin]);
    out.write_line(line);
  }
}

void start_dat(NewTextFile& out, const CurveHeading& heading, const CurveAxis& axis) {
  out.write_line("# " + heading.title());
  if (!axis.wavelength_note.empty()) out.write_line("# " + axis.wavelength_note);
}

void write_dat(NewTextFile& out, const CurveHeading& heading, const CurveAxis& axis,
               const LabelledCurve& one) {
  start_dat(out, heading, axis);
  for (const std::string& note : one.notes) out.write_line("# " + note);
  if (heading.dat_has_values) {
    for (const auto& [name, value] : one.values)
      out.write_line(fmt::format("# {} = {}", header_name(name), value));
  }
  out.write_line("# " + safe_stem(axis.unit) + (one.curve.sigma.empty() ? " I" : " I sigma"));
  write_points(out, axis, one, ' ');
}

/// ATSAS has a description above the points, and lines of `key: value` below them.
void write_atsas(NewTextFile& out, const CurveHeading& heading, const CurveAxis& axis,
                 const LabelledCurve& one) {
  out.write_line("Sample description: " + heading.title());
  write_points(out, axis, one, ' ');
  out.write_line("creator: scatterd");
  out.write_line("Unit: " + axis.unit);
  if (!axis.wavelength_note.empty()) out.write_line(axis.wavelength_note);
  for (const std::string& note : one.notes) out.write_line(note);
  for (const auto& [name, value] : one.values)
    out.write_line(fmt::format("{}: {}", header_name(name), value));
}

/// GSAS-II takes the sample's parameters from any line with `=`, even the title. Users' text is a JSON
/// string, so that sign can be escaped in it.
std::string without_equals(std::string_view text) {
  std::string escaped;
  for (const char letter : text) escaped += letter == '=' ? "\\u003d" : std::string(1, letter);
  return escaped;
}

/// The first line is the title. Each bank has its comments above it, and no blank line may follow its points.
void write_fxye(NewTextFile& out, const CurveHeading& heading, const CurveAxis& axis,
                std::span<const LabelledCurve> curves) {
  constexpr double centidegrees = 100;
  out.write_line(without_equals(heading.title()));
  std::size_t bank = 0;
  for (const LabelledCurve& one : curves) {
    if (!axis.wavelength_note.empty()) out.write_line("# " + axis.wavelength_note);
    for (const std::string& note : one.notes) out.write_line("# " + without_equals(note));
    for (const auto& [name, value] : one.values) {
      if (std::isfinite(value))
        out.write_line(fmt::format("# {} = {}", without_equals(header_name(name)), value));
    }
    // Of all names with "Temp", GSAS-II takes the last.
    if (one.kelvins) out.write_line(fmt::format("# Temperature = {}", *one.kelvins));
    const std::vector<std::size_t> bins = one.filled_bins(axis);
    const double first = centidegrees * axis.positions[bins.at(0)];
    const double span = centidegrees * (axis.positions[axis.bins.back()] - axis.positions[axis.bins.front()]);
    const double step = span / static_cast<double>(std::max<std::size_t>(axis.bins.size() - 1, 1));
    out.write_line(fmt::format("BANK {} {} {} CONS {:.6f} {:.6f} 0 0 FXYE", ++bank, bins.size(), bins.size(),
                               first, step));
    write_points(out, axis, one, ' ', centidegrees);
  }
}

/// Each line has one value's numbers for all the curves.
void write_table_notes(NewTextFile& out, std::span<const LabelledCurve> curves) {
  for (const LabelledCurve& one : curves)
    out.write_line(fmt::format("# {}: {}", one.label, fmt::join(one.notes, "; ")));
  for (std::size_t i = 0; i < curves[0].values.size(); ++i) {
    std::string line = "# " + header_name(curves[0].values[i].first) + " =";
    for (const LabelledCurve& one : curves) line += fmt::format(" {}", one.values.at(i).second);
    out.write_line(line);
  }
}

/// The table has x, then the intensity of each curve, and then the error of each.
void write_table(NewTextFile& out, bool as_csv, const CurveAxis& axis,
                 std::span<const LabelledCurve> curves) {
  const char separator = as_csv ? ',' : ' ';
  std::vector arrays{std::pair("I", &Curve::intensity)};
  if (!curves[0].curve.sigma.empty()) arrays.emplace_back("sigma", &Curve::sigma);
  std::string line = as_csv ? csv_cell(axis.unit) : "# " + safe_stem(axis.unit);
  for (const auto& [name, array] : arrays) {
    for (const LabelledCurve& one : curves) line += fmt::format("{}{}_{}", separator, name, one.label);
  }
  out.write_line(line);
  for (const std::size_t bin : axis.bins) {
    const auto is_empty = [&](const LabelledCurve& one) { return std::isnan(one.curve.intensity[bin]); };
    if (std::ranges::all_of(curves, is_empty)) continue;
    line = fmt::format("{:.8e}", axis.positions[bin]);
    for (const auto& [name, array] : arrays) {
      for (const LabelledCurve& one : curves) {
        line += separator;
        if (!is_empty(one)) line += fmt::format("{:.8e}", (one.curve.*array)[bin]);
        if (is_empty(one) && !as_csv) line += "nan";
      }
    }
    out.write_line(line);
  }
}

}  // namespace

std::vector<std::size_t> LabelledCurve::filled_bins(const CurveAxis& axis) const {
  std::vector<std::size_t> bins = axis.bins;
  std::erase_if(bins, [&](std::size_t bin) { return std::isnan(curve.intensity[bin]); });
  return bins;
}

std::string CurveHeading::title() const {
  return fmt::format("{} of the series {}, reduced by scatterd", quoted_text(integration),
                     quoted_text(series));
}

void write_curve(const std::filesystem::path& path, CurveFormat format, const CurveHeading& heading,
                 const CurveAxis& axis, const LabelledCurve& curve) {
  if (format == CurveFormat::fxye || format == CurveFormat::nxcansas)
    return write_curves_together(path, format, heading, axis, {&curve, 1});
  NewTextFile out(path);
  if (format == CurveFormat::dat) {
    write_dat(out, heading, axis, curve);
  } else if (format == CurveFormat::atsas) {
    write_atsas(out, heading, axis, curve);
  } else if (format == CurveFormat::csv) {
    out.write_line(csv_cell(axis.unit) + (curve.curve.sigma.empty() ? ",I" : ",I,sigma"));
    write_points(out, axis, curve, ',');
  } else {
    write_points(out, axis, curve, ' ');
  }
  out.finish();
}

void write_curves_together(const std::filesystem::path& path, CurveFormat format, const CurveHeading& heading,
                           const CurveAxis& axis, std::span<const LabelledCurve> curves) {
  if (format == CurveFormat::nxcansas) return write_nxcansas(path, heading, axis, curves);
  NewTextFile out(path);
  if (format == CurveFormat::fxye) {
    write_fxye(out, heading, axis, curves);
  } else {
    if (format == CurveFormat::dat) {
      start_dat(out, heading, axis);
      write_table_notes(out, curves);
    }
    write_table(out, format == CurveFormat::csv, axis, curves);
  }
  out.finish();
}

}  // namespace scatterd
