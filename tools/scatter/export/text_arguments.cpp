#include "tools/scatter/export/text_arguments.hpp"

#include <cmath>

#include "scatterd/binning.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

void refuse_if(bool is_wrong, std::string_view message) {
  if (is_wrong) throw InputError("{}", message);
}

bool are_one_folder(const std::filesystem::path& one, const std::filesystem::path& other) {
  const auto resolved = [](const std::filesystem::path& folder) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(folder) / "file");
  };
  return !one.empty() && !other.empty() && resolved(one) == resolved(other);
}

}  // namespace

std::vector<Argument> TextArguments::arguments() {
  return {
      {"--xye", &xye, "Write a result file's curves into this folder, as three bare columns"},
      {"--dat", &dat, "The same, under a header"},
      {"--csv", &csv, "The same as CSV, with a table of the frames' states and values"},
      {"--fxye", &fxye, "The same for GSAS-II"},
      {"--atsas", &atsas, "The same as .dat files for ATSAS"},
      {"--nxcansas", &nxcansas, "The same as NXcanSAS files, for SasView"},
      {"--one-file", &plain.one_file, "Put all the curves into one table or file"},
      {"--follow", &follow, "Export each frame of a growing file when it is done, until the series closes"},
      {"--integration", &plain.integration, "The curve's name, if the file has several"},
      {"--sectors", &sectors, "Take these sectors of a cake as curves: all, or a list such as 0,4-7"},
      {"--unit", &plain.unit, "Convert the curves' axis to this unit, such as 2th_deg"},
      {"--wavelength", &wavelength, "Give 2θ for this wavelength: ångströms, or a line such as CuKa1"},
      {"--rising", &plain.rising, "Write the points in rising order of x"},
      {"--background", &plain.background, "Subtract this result file's average, or else its pooled frames"},
      {"--scale", &scale, "Multiply the background by this (default: 1)"},
      {"--subtracted", &plain.subtracted, "Take the curves from which the daemon subtracted a background"},
      {"--header-values", &plain.header_values, "Put each curve's values into the header of its .dat file"},
      {"--temperature", &plain.temperature,
       "The value that GSAS-II and SasView take as the temperature in K"},
      {"--columns", &columns.folder,
       "Write a CSV file for each of a result file's column groups into this folder"},
      {"--group", &columns.groups, "A group for --columns; may be repeated (default: all)"},
      {"--g2", &g2, "Write g2 and its fits as text into this folder"},
      {"--frames", &frames, "The frames of the curves or columns, as a list such as 0,5,10-20,100-200:10"},
      {"--first", &first, "The first frame of the curves or columns"},
      {"--last", &last, "The first frame not to take"},
      {"--every", &every, "Take every so many frames"},
      {"--lines", &lines, "The lines of a stack, as a list (default: all)"},
      {"--average", &average, "Write one curve, pooled from those frames"},
      {"--average-of", &average_of, "Write a pooled curve for each group of so many ids"},
      {"--series-average", &series_average, "Write the average of the series that the daemon stored"},
      {"--group-averages", &group_averages, "Write the averages of groups that the daemon stored"}};
}

std::map<CurveFormat, std::string> TextArguments::folders() const {
  std::map<CurveFormat, std::string> all{{CurveFormat::xye, xye},     {CurveFormat::dat, dat},
                                         {CurveFormat::csv, csv},     {CurveFormat::fxye, fxye},
                                         {CurveFormat::atsas, atsas}, {CurveFormat::nxcansas, nxcansas}};
  std::erase_if(all, [](const auto& format) { return format.second.empty(); });
  return all;
}

void TextArguments::check_all_are_used() const {
  const bool as_columns = !columns.folder.empty();
  refuse_if(!columns.groups.empty() && !as_columns, "--group needs --columns");
  refuse_if(as_columns && (wants_curves() || average || !plain.integration.empty()),
            "--columns takes no --xye, --dat, --csv, --average or --integration; choose with --group");
  refuse_if(
      !g2.empty() && (wants_curves() || as_columns || average || !plain.integration.empty() || has_range()),
      "--g2 takes no curves, columns or choice of frames; `scatter correlate` can choose frames");
  refuse_if((!frames.empty() || !lines.empty()) && !wants_curves() && !as_columns,
            "--frames and --lines choose among curves or columns, and neither is asked for");
  for (const auto& [option, is_given] : {std::pair("--unit", !plain.unit.empty()),
                                         {"--wavelength", !wavelength.empty()},
                                         {"--rising", plain.rising},
                                         {"--sectors", !sectors.empty()},
                                         {"--background", !plain.background.empty()},
                                         {"--subtracted", plain.subtracted},
                                         {"--one-file", plain.one_file},
                                         {"--follow", follow},
                                         {"--average-of", average_of.has_value()},
                                         {"--series-average", series_average},
                                         {"--group-averages", group_averages}}) {
    if (is_given && !wants_curves())
      throw InputError("{} needs --xye, --dat or --csv, or else --fxye, --atsas or --nxcansas", option);
  }
  refuse_if(scale && plain.background.empty(), "--scale needs --background");
  refuse_if(plain.header_values && dat.empty() && fxye.empty() && atsas.empty() && nxcansas.empty(),
            "--header-values needs a format with a header, such as --dat or --fxye");
  refuse_if(!plain.temperature.empty() && fxye.empty() && nxcansas.empty(),
            "--temperature needs --fxye or --nxcansas");
}

TextExportOptions TextArguments::common(const std::string& name) const {
  refuse_if(every == 0, "--every must be 1 or more");
  refuse_if(!frames.empty() && has_range(), "--frames takes no --first, --last or --every");
  return {name, frames.empty() ? NumberChoice(first, last, every) : NumberChoice(frames, "--frames"),
          lines.empty() ? NumberChoice() : NumberChoice(lines, "--lines")};
}

Pooling TextArguments::pooling() const {
  const int kinds = int{average || average_of} + int{series_average} + int{group_averages};
  refuse_if(kinds > 1, "give only one of --average, --series-average and --group-averages");
  refuse_if(average_of == 0U, "--average-of must be 1 or more");
  refuse_if(series_average && (has_range() || !frames.empty()),
            "--series-average is stored as it is; to choose frames, give --average");
  refuse_if(follow && (kinds > 0 || plain.one_file || !lines.empty()),
            "--follow exports single frames, so it takes no average, --lines or --one-file");
  if (series_average) return {.rows = CurveRows::series_average};
  if (group_averages) return {.rows = CurveRows::group_averages};
  return {.pools = kinds > 0, .group_size = average_of.value_or(0)};
}

CurveExport TextArguments::curves(std::uint64_t memory_mb) const {
  CurveExport options = plain;
  options.folders = folders();
  options.pooling = pooling();
  options.scale = scale.value_or(1);
  options.memory_mb = memory_mb;
  if (!sectors.empty()) options.sectors = NumberChoice(sectors, "--sectors");
  if (!wavelength.empty()) options.angstroms = angstroms_of(wavelength);
  if (!options.unit.empty()) options.unit = canonical_unit(options.unit);
  refuse_if(options.angstroms && !options.unit.empty() && !is_angle(options.unit),
            "--wavelength changes only angles; give --unit 2th_deg or 2th_rad");
  refuse_if(!std::isfinite(options.scale), "--scale must be a finite number");
  refuse_if(options.subtracted && !options.background.empty(), "give --subtracted or --background, not both");
  refuse_if(options.one_file && (!xye.empty() || !atsas.empty()),
            "--one-file needs --dat, --csv, --fxye or --nxcansas; the other formats hold one curve");
  refuse_if(are_one_folder(dat, atsas), "--dat and --atsas both write .dat files, so they need two folders");
  return options;
}

}  // namespace scatterd
