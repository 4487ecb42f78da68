#include "tools/scatter/export/background.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stored_fibre.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

namespace fs = std::filesystem;

constexpr double axis_tolerance = 1e-6;

bool are_alike(const std::vector<double>& one, const std::vector<double>& other) {
  if (one.empty() || other.empty()) return one.size() == other.size();
  const double near_zero = 1e-12 * std::abs(one.back() - one.front());
  return std::ranges::equal(one, other, [&](double a, double b) {
    return std::abs(a - b) <= axis_tolerance * std::abs(a) + near_zero;
  });
}

std::string described(const std::vector<double>& axis, const std::string& unit) {
  if (axis.empty()) return "no bins";
  return fmt::format("{} bins from {:.8g} to {:.8g} {}", axis.size(), axis.front(), axis.back(), unit);
}

void check_same_bins(const fs::path& path, const StoredCurves& background, const StoredCurves& sample) {
  const auto refuse = [&](const std::string& own, const std::string& wanted) {
    throw InputError("the background {} is on another axis: its {} has {}, and the sample's {} has {}",
                     path.string(), quoted_text(background.name()), own, quoted_text(sample.name()), wanted);
  };
  if (background.unit() != sample.unit() || !are_alike(background.radial(), sample.radial()))
    refuse(described(background.radial(), background.unit()), described(sample.radial(), sample.unit()));
  const auto second_of = [](const StoredCurves& curves) {
    return described(curves.azimuths(),
                     curves.fibre().second_axis ? second_unit(curves.fibre()) : "degrees of azimuth");
  };
  if (second_unit(background.fibre()) != second_unit(sample.fibre()) ||
      !are_alike(background.azimuths(), sample.azimuths()))
    refuse(second_of(background), second_of(sample));
  if (cut_of(background.fibre()) != cut_of(sample.fibre()))
    refuse(cut_of(background.fibre()), cut_of(sample.fibre()));
  // Equal angles or radii are other values of q if the wavelength differs.
  const auto own = background.angstroms(), wanted = sample.angstroms();
  const bool is_geometric = sample.unit().starts_with("2th_") || sample.unit().starts_with("r_") ||
                            sample.unit().find("_angle_") != std::string::npos;
  if (is_geometric && own && wanted && std::abs(*own - *wanted) > 1e-4 * *wanted)
    refuse(fmt::format("{} at {:.9g} angstrom", sample.unit(), *own),
           fmt::format("it at {:.9g} angstrom", *wanted));
}

void warn_of_differences(const std::string& name, const StoredCurves& background,
                         const StoredCurves& sample) {
  if (entry_text(background.file(), "ledger/reason").empty())
    log_warning("the series of the background {} has not closed, so it is taken as far as it has got", name);
  for (const char* flag : {"monitor_applied", "solid_angle_applied", "polarization_applied"}) {
    if (known_number(background.file(), background.name() + "/" + flag) !=
        known_number(sample.file(), sample.name() + "/" + flag))
      log_warning("the background {} and the sample differ in {}, so their scales may differ", name, flag);
  }
}

Curve all_frames_pooled(StoredCurves& stored, std::uint64_t& count) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> frames;
  for (std::uint64_t line = 0; line < (stored.is_stack() ? stored.grid()[0] : 1); ++line) {
    for (std::uint64_t frame = 0; frame < stored.rows(); ++frame) {
      if (stored.curve(line, frame)) frames.emplace_back(line, frame);
    }
  }
  count = frames.size();
  return stored.pooled(frames);
}

}  // namespace

Background::Background(const fs::path& path, double scale, const StoredCurves& sample) : scale_(scale) {
  const h5::Handle file = open_result(path);
  std::vector<std::string> names = integrations_in(file);
  if (std::ranges::count(names, sample.name()) > 0) names = {sample.name()};
  if (names.size() != 1)
    throw InputError("the background {} has no integration {}", path.string(), quoted_text(sample.name()));

  const std::string name = quoted_text(path.filename().string());
  for (const CurveRows rows : {CurveRows::series_average, CurveRows::frames}) {
    if (!StoredCurves::exist(file, names[0], rows)) continue;
    StoredCurves stored(file, names[0], rows);
    check_same_bins(path, stored, sample);
    std::uint64_t frames = 0;
    if (rows == CurveRows::frames) {
      try {
        curve_ = all_frames_pooled(stored, frames);
      } catch (const InputError& error) {
        throw InputError("the frames of the background {} cannot be pooled: {}", path.string(), error.what());
      }
    } else if (stored.rows() > 0) {
      frames = stored.frames_in(0);
      curve_ = stored.curve(0, 0).value_or(Curve());
    }
    if (curve_.is_empty()) continue;
    warn_of_differences(name, stored, sample);
    note_ = fmt::format("Background: {} times {}, {}", scale, name,
                        rows == CurveRows::frames ? fmt::format("its {} frames pooled", frames)
                                                  : fmt::format("its stored average of {} frames", frames));
    if (sample.has_errors() && !stored.has_errors()) {
      log_warning("the background {} has no errors, so the errors are those of the sample alone", name);
      note_ += ", without errors";
    }
    return;
  }
  throw InputError("the background {} has no frame with a curve, and no average of its series",
                   path.string());
}

void Background::subtract_from(Curve& curve) const {
  for (std::size_t bin = 0; bin < curve.intensity.size(); ++bin) {
    curve.intensity[bin] -= scale_ * curve_.intensity.at(bin);
    if (!curve.sigma.empty() && !curve_.sigma.empty())
      curve.sigma[bin] = std::hypot(curve.sigma[bin], scale_ * curve_.sigma[bin]);
  }
}

}  // namespace scatterd
