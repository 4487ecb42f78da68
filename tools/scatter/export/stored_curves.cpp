#include "tools/scatter/export/stored_curves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stored_fibre.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/messages.hpp"

namespace scatterd {
namespace {

/// Gives the path in /entry of the group that has these rows.
std::string group_of(const std::string& integration, CurveRows rows) {
  constexpr std::array groups{"/data", "/average", "/series_average"};
  return integration + groups.at(static_cast<std::size_t>(rows));
}

bool has(hid_t file, const std::string& path) {
  return h5in::has_dataset(file, "/entry/" + path);
}

/// Gives the cakes, or the curves, that have any of these kinds of rows.
std::vector<std::string> integrations_with(hid_t file, std::initializer_list<CurveRows> kinds, bool cakes) {
  std::vector<std::string> names = integrations_in(file);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::none_of(kinds, [&](CurveRows rows) {
      return StoredCurves::exist(file, name, rows) &&
             (has(file, group_of(name, rows) + "/azimuthal_axis") ||
              has(file, group_of(name, rows) + "/second_axis")) == cakes;
    });
  });
  return names;
}

}  // namespace

bool Curve::is_empty() const {
  return std::ranges::all_of(intensity, [](double value) { return std::isnan(value); });
}

std::string choose_integration(hid_t file, const std::filesystem::path& path, const std::string& wanted,
                               CurveRows rows, bool cakes) {
  const auto fitting = [&](bool among_cakes) {
    // The average of the series can stand in for frames that were not written.
    return rows == CurveRows::frames ? integrations_with(file, {rows, CurveRows::series_average}, among_cakes)
                                     : integrations_with(file, {rows}, among_cakes);
  };
  const std::vector<std::string> names = fitting(cakes), others = fitting(!cakes);
  const char* const kind = cakes ? "cakes" : "curves";
  const std::string hint = others.empty() ? ""
                                          : fmt::format("; {} --sectors for {}", cakes ? "leave out" : "give",
                                                        fmt::join(others, ", "));
  if (names.empty() && rows != CurveRows::frames) {
    throw InputError("{} holds no {} with a stored average of {}{}; --average pools the frames",
                     path.string(), kind, rows == CurveRows::series_average ? "the series" : "groups", hint);
  }
  if (names.empty()) {
    const std::vector<std::string> grouped = integrations_with(file, {CurveRows::group_averages}, cakes);
    if (grouped.empty()) throw InputError("{} holds no {}{}", path.string(), kind, hint);
    throw InputError(
        "{} holds no {} of single frames or of the series, only the averages of groups in /entry/{}/average; "
        "give --group-averages",
        path.string(), kind, grouped[0]);
  }
  if (wanted.empty()) {
    // A file's only curve with frames is the one that is meant, whatever averages it has too.
    if (const auto exact = integrations_with(file, {rows}, cakes); exact.size() == 1) return exact[0];
    if (names.size() == 1) return names[0];
  }
  if (std::ranges::count(names, wanted) == 0)
    throw InputError("give one of the {} of {} as --integration: {}{}", kind, path.string(),
                     fmt::join(names, ", "), hint);
  return wanted;
}

bool StoredCurves::exist(hid_t file, const std::string& integration, CurveRows rows) {
  return has(file, group_of(integration, rows) + "/I");
}

StoredCurves::StoredCurves(hid_t file, std::string integration, CurveRows rows, bool subtracted)
    : file_(file),
      name_(std::move(integration)),
      unit_(entry_text(file, name_ + "/reduction/input/unit")),
      rows_(rows),
      grid_(h5in::sizes_of(h5in::open_dataset(file, "/entry/ledger/state"))),
      states_(file, "/entry/ledger/state", is_stack()) {
  const bool of_frames = rows == CurveRows::frames;
  const std::string group = group_of(name_, rows);
  radial_ = entry_numbers<double>(file, group + "/radial_axis");
  read_fibre_settings(file, name_, fibre_);
  if (const std::string path = fmt::format("{}/{}_axis", group, second_name(fibre_)); has(file, path))
    azimuths_ = entry_numbers<double>(file, path);
  if (!of_frames) frames_in_ = entry_numbers<std::uint64_t>(file, group + "/frames");

  std::map<std::string, std::string> paths;
  for (const char* array : {"I", "I_errors", "count", "sum_signal", "sum_variance", "sum_normalization"})
    paths[array] = group + "/" + array;
  if (subtracted) {
    paths = {{"I", of_frames ? name_ + "_subtracted/intensity" : group + "/subtracted"},
             {"I_errors", of_frames ? name_ + "_subtracted/sigma" : group + "/subtracted_errors"},
             {"count", paths["count"]}};
    if (!has(file, paths["I"]))
      throw InputError("{} has no subtracted curves, which the config's `background` gives; use --background",
                       quoted_text(name_));
  }
  for (const auto& [array, path] : paths) {
    if (has(file, path)) arrays_.try_emplace(array, file, "/entry/" + path, is_stack());
  }
  for (const std::string& units : h5in::texts_at(file, "/entry/" + paths["I"], "units"))
    intensity_units_ = units;

  const std::string values = of_frames ? "/entry/values/" : "/entry/" + group + "/values/";
  for (const std::string& name : h5in::names_in(file, values))
    values_.try_emplace(name, file, values + name, is_stack());
}

std::uint64_t StoredCurves::rows() const {
  return rows_ == CurveRows::frames ? grid_.back() : frames_in_.size();
}

std::optional<double> StoredCurves::angstroms() const {
  return known_number(file_, name_ + "/instrument/monochromator/wavelength");
}

FrameState StoredCurves::state(std::uint64_t line, std::uint64_t frame) {
  return static_cast<FrameState>(states_.whole_number(line, frame));
}

std::span<const long double> StoredCurves::row(const std::string& array, std::uint64_t line,
                                               std::uint64_t row) {
  const auto found = arrays_.find(array);
  if (found == arrays_.end())
    throw InputError("this needs {}, which the config's write.arrays left out", array);
  RowReader& reader = found->second;
  if (reader.rows() <= row ||
      reader.row_size() != radial_.size() * std::max<std::size_t>(azimuths_.size(), 1))
    throw InputError("the {} of {} is damaged", array, quoted_text(name_));
  return reader.row(line, row);
}

std::optional<Curve> StoredCurves::curve(std::uint64_t line, std::uint64_t row) {
  if (rows_ == CurveRows::frames ? state(line, row) != FrameState::done : frames_in(row) == 0)
    return std::nullopt;
  const auto numbers = [&](const char* array) {
    std::vector<double> found;
    if (arrays_.contains(array)) {
      const std::span<const long double> stored = this->row(array, line, row);
      found.assign(stored.begin(), stored.end());
    }
    return found;
  };
  Curve curve{numbers("I"), numbers("I_errors")};
  const std::vector<double> counts = numbers("count");
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    if (counts[bin] == 0) curve.intensity[bin] = no_value;
  }
  if (curve.is_empty()) return std::nullopt;
  return curve;
}

Curve StoredCurves::pooled(std::span<const std::pair<std::uint64_t, std::uint64_t>> frames) {
  const auto sum_of = [&](const char* array) {
    std::vector<double> sums;
    for (const auto& [line, frame] : frames) {
      const std::span<const long double> numbers = row(array, line, frame);
      sums.resize(numbers.size());
      for (std::size_t bin = 0; bin < sums.size(); ++bin) sums[bin] += static_cast<double>(numbers[bin]);
    }
    return sums;
  };
  Curve curve{sum_of("sum_signal"), has_errors() ? sum_of("sum_variance") : std::vector<double>()};
  const std::vector<double> normalization = sum_of("sum_normalization");
  for (std::size_t bin = 0; bin < normalization.size(); ++bin) {
    const double divisor = normalization[bin] == 0 ? no_value : normalization[bin];
    curve.intensity[bin] /= divisor;
    if (has_errors()) curve.sigma[bin] = std::sqrt(curve.sigma[bin]) / divisor;
  }
  return curve;
}

NamedValues StoredCurves::values(std::uint64_t line, std::uint64_t row) {
  NamedValues found;
  for (auto& [name, reader] : values_)
    found.emplace_back(name, row < reader.rows() ? static_cast<double>(reader.row(line, row)[0]) : no_value);
  return found;
}

std::vector<std::string> StoredCurves::value_names() const {
  std::vector<std::string> names;
  names.reserve(values_.size());
  for (const auto& [name, reader] : values_) names.push_back(name);
  return names;
}

}  // namespace scatterd
