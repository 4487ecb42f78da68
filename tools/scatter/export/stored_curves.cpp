#include "tools/scatter/export/stored_curves.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "daemon/formats/hdf5/access.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/messages.hpp"

namespace scatterd {

StoredCurves::StoredCurves(const std::filesystem::path& path, std::string integration)
    : file_(open_result(path)), name_(std::move(integration)), states_(read_states(file_)) {
  const auto has_curves = [&](const std::string& name, const char* group) {
    const std::string place = fmt::format("/entry/{}/{}/", name, group);
    return h5in::has_dataset(file_, place + "I") && !h5in::has_dataset(file_, place + "azimuthal_axis");
  };
  std::vector<std::string> names = integrations_in(file_);
  const auto grouped =
      std::ranges::find_if(names, [&](const std::string& name) { return has_curves(name, "average"); });
  const std::string besides =
      grouped == names.end()
          ? ""
          : fmt::format(
                " of single frames or of the series, only the averages of groups in /entry/{}/average",
                *grouped);
  std::erase_if(names, [&](const std::string& name) {
    return !has_curves(name, "data") && !has_curves(name, "series_average");
  });
  if (names.empty()) throw InputError("{} holds no curves{}", path.string(), besides);
  // A file's only curve with frames is the one that is meant, whatever averages it has too.
  if (const auto has_frames = [&](const std::string& name) { return has_curves(name, "data"); };
      name_.empty() && std::ranges::count_if(names, has_frames) == 1)
    name_ = *std::ranges::find_if(names, has_frames);
  if (name_.empty() && names.size() == 1) name_ = names[0];
  if (std::ranges::count(names, name_) == 0)
    throw InputError("give one of the curves of {} as --integration: {}", path.string(),
                     fmt::join(names, ", "));
  if (!has_curves(name_, "data")) group_ = "series_average";
  if (has_only_average())
    states_.assign(entry_numbers<std::uint64_t>(file_, name_ + "/series_average/frames").size(),
                   FrameState::done);
  radial_ = entry_numbers<double>(file_, name_ + "/" + group_ + "/radial_axis");
  for (const char* array : {"I", "I_errors", "count", "sum_signal", "sum_variance", "sum_normalization"}) {
    const std::string place = fmt::format("/entry/{}/{}/{}", name_, group_, array);
    if (h5in::has_dataset(file_, place)) arrays_[array] = h5in::open_dataset(file_, place);
  }
}

std::vector<double> StoredCurves::row(const std::string& array, std::uint64_t frame) const {
  const auto found = arrays_.find(array);
  if (found == arrays_.end())
    throw InputError("this needs {}, which the config's write.arrays left out", array);
  const h5in::Sizes sizes = h5in::sizes_of(found->second);
  if (sizes.size() != 2 || sizes[0] <= frame || sizes[1] != radial_.size())
    throw InputError("the {} of {} is damaged", array, quoted_text(name_));
  std::vector<double> values(radial_.size());
  const hsize_t bins = values.size();
  h5::check(H5Dread(found->second, H5T_NATIVE_DOUBLE, space_of({&bins, 1}),
                    rows_of({sizes[0], bins}, frame, 1), H5P_DEFAULT, values.data()),
            "read a curve");
  return values;
}

std::optional<Curve> StoredCurves::curve(std::uint64_t frame) const {
  if (states_.at(frame) != FrameState::done) return std::nullopt;
  Curve curve{row("I", frame), has_errors() ? row("I_errors", frame) : std::vector<double>()};
  const std::vector<double> counts = arrays_.contains("count") ? row("count", frame) : std::vector<double>();
  for (std::size_t bin = 0; bin < counts.size(); ++bin) {
    if (counts[bin] == 0) curve.intensity[bin] = no_value;
  }
  if (std::ranges::all_of(curve.intensity, [](double value) { return std::isnan(value); }))
    return std::nullopt;
  return curve;
}

Curve StoredCurves::pooled(const std::vector<std::uint64_t>& frames) const {
  const auto sum_of = [&](const char* array) {
    std::vector<double> sums(radial_.size());
    for (const std::uint64_t frame : frames)
      std::ranges::transform(sums, row(array, frame), sums.begin(), std::plus());
    return sums;
  };
  Curve curve{sum_of("sum_signal"), has_errors() ? sum_of("sum_variance") : std::vector<double>()};
  const std::vector<double> normalization = sum_of("sum_normalization");
  for (std::size_t bin = 0; bin < radial_.size(); ++bin) {
    const double divisor = normalization[bin] == 0 ? no_value : normalization[bin];
    curve.intensity[bin] /= divisor;
    if (has_errors()) curve.sigma[bin] = std::sqrt(curve.sigma[bin]) / divisor;
  }
  return curve;
}

}  // namespace scatterd
