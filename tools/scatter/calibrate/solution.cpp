#include "tools/scatter/calibrate/solution.hpp"

#include <map>
#include <numbers>

#include "scatterd/errors.hpp"
#include "tools/scatter/calibrate/indexing.hpp"

namespace scatterd::calibrate {
namespace {

constexpr std::size_t least_rings = 3, least_arcs_in_ring = 4, least_arcs = 24;
constexpr double degree = std::numbers::pi / 180;
constexpr const char* advice = "check the calibrant, the wavelength and the pixel size";

/// How far an attempt came. If all fail, the reason of the one that came furthest is given.
enum class Stage : std::uint8_t { rings, indexing, sighting, fit, pattern, wavelength, precision, done };

struct Attempt {
  Stage stage = Stage::rings;
  std::string objection;
  Solution solution;
};

using ArcsByLine = std::map<std::size_t, std::vector<Sighting>>;

ArcsByLine seen_lines(const std::vector<Sighting>& sightings) {
  ArcsByLine seen;
  for (const Sighting& sighting : sightings) seen[sighting.line].push_back(sighting);
  std::erase_if(seen, [](const auto& entry) { return entry.second.size() < least_arcs_in_ring; });
  return seen;
}

/// Gives the seen lines on either side of a radius, or the nearest one twice.
std::array<std::size_t, 2> seen_around(double radius, const ArcsByLine& seen, const Survey& survey) {
  std::array around{seen.begin()->first, seen.begin()->first};
  for (const auto& [line, arcs] : seen) {
    around[1] = line;
    if (survey.peaks()[line].radius > radius) break;
    around[0] = line;
  }
  return around;
}

/// Counts the lines that should be plain to see, going by their neighbours, and are not there.
std::size_t count_missing(const Survey& survey, const std::vector<Line>& lines, const ArcsByLine& seen) {
  std::size_t missing = 0;
  for (std::size_t line = 0; line < std::min(lines.size(), seen.rbegin()->first + 3); ++line) {
    const Peak& peak = survey.peaks()[line];
    double expected = INFINITY, background = INFINITY;
    for (const std::size_t other : seen_around(peak.radius, seen, survey)) {
      expected =
          std::min(expected, survey.peaks()[other].height * lines[line].strength / lines[other].strength);
      background = std::min(background, survey.peaks()[other].background);
    }
    const bool is_shadowed = peak.background < 0.6 * background;
    missing += survey.is_alone(line) && !is_shadowed && peak.height + 3 * peak.height_error < expected / 8;
  }
  return missing;
}

/// Counts the rings of a set that are centred on the beam and not faint, but lie on no line.
std::size_t count_strangers(const RingSet& set, const Pose& pose, const Survey& survey,
                            const ArcsByLine& seen) {
  std::size_t strangers = 0;
  double last = 0;
  for (const Ring& ring : set.rings) {
    std::vector<double> radii;
    radii.reserve(ring.points.size());
    for (const Vec& point : ring.points) radii.push_back(pose.conics().at(point).radius);
    const Peak peak = survey.peak_at(quantile(radii));
    const auto is_near = [&](double radius) {
      return std::abs(radius - peak.radius) < 2 * peak.width + set.blur / 2;
    };
    if (is_near(last) || std::ranges::any_of(survey.peaks(), is_near, &Peak::radius)) continue;
    const auto [inner, outer] = seen_around(peak.radius, seen, survey);
    const double usual = std::sqrt(survey.peaks()[inner].height * survey.peaks()[outer].height);
    if (peak.radius > survey.peaks().back().radius || !peak.stands_out(4) || peak.height < 0.05 * usual)
      continue;
    ++strangers;
    last = peak.radius;
  }
  return strangers;
}

/// Gives how far parts of rings lie off the fit beyond their noise, as a root mean square in pixels. Each
/// ring is cut into as many as `cuts` parts.
double systematic_offset(const Refinement& fit, const ArcsByLine& seen, std::size_t cuts) {
  double squares = 0, weight = 0;
  for (const auto& [line, arcs] : seen) {
    const std::size_t count = std::clamp<std::size_t>(arcs.size() / least_arcs_in_ring, 1, cuts);
    for (std::size_t part = 0; part < count; ++part) {
      std::vector<double> offsets, errors;
      for (std::size_t i = part * arcs.size() / count; i < (part + 1) * arcs.size() / count; ++i) {
        offsets.push_back(fit.offset(arcs[i]));
        errors.push_back(arcs[i].error);
      }
      const auto size = static_cast<double>(offsets.size());
      squares += size * std::pow(quantile(offsets), 2) - 2 * std::pow(quantile(errors), 2);
      weight += size;
    }
  }
  return std::sqrt(std::max(squares, 0.0) / weight);
}

Solution with_errors(const Refinement& fit, const Refinement& freer) {
  const auto lean_error = [&](double Vec::*axis) {
    return fit.error_of([&](const Estimate& e) { return e.pose.lean.*axis; });
  };
  return {.pose = fit.best().pose,
          .residual = fit.residual(),
          .centre_error = {fit.error_of([](const Estimate& e) { return e.pose.centre.y; }),
                           fit.error_of([](const Estimate& e) { return e.pose.centre.x; })},
          .distance_error = fit.error_of([](const Estimate& e) { return e.pose.distance; }),
          .tilt_error = std::hypot(lean_error(&Vec::y), lean_error(&Vec::x)),
          .stretch = freer.best().stretch,
          .stretch_error = freer.error_of([](const Estimate& e) { return e.stretch; })};
}

/// Surveys and fits from a first pose, and makes every test of the result.
Attempt try_pose(const Exposure& exposure, const Calibrant& calibrant, Pose pose,
                 const std::vector<RingSet>& sets) {
  const std::vector<Line>& lines = calibrant.lines;
  std::optional<Survey> survey;
  std::optional<Refinement> fit;
  ArcsByLine seen;
  std::vector<Sighting> sightings;
  for (int round = 0; round < 2; ++round) {
    seen = seen_lines(survey.emplace(exposure, pose, lines, sets.back().blur).sightings());
    sightings.clear();
    for (const auto& [line, arcs] : seen) sightings.insert(sightings.end(), arcs.begin(), arcs.end());
    if (seen.size() < least_rings || sightings.size() < least_arcs) {
      return {Stage::sighting,
              fmt::format("fewer than {} rings of {} are clear and apart from their neighbours; {}",
                          least_rings, calibrant.name, advice)};
    }
    pose = fit.emplace(sightings, lines, pose).best().pose;
  }
  const Refinement freer(sightings, lines, pose, true);
  Solution solution = with_errors(*fit, freer);
  solution.sightings = sightings;
  solution.rings = seen.size();
  const auto refuse = [&](Stage stage, const std::string& objection) {
    return Attempt{stage, objection, solution};
  };

  std::vector<double> widths;
  widths.reserve(seen.size());
  for (const auto& [line, arcs] : seen) widths.push_back(survey->peaks()[line].width);
  const double leeway = 0.12 + 0.03 * std::min(quantile(widths), 8.0);
  const auto misfit = [&](const Refinement& f) {
    return std::max(systematic_offset(f, seen, 1), systematic_offset(f, seen, 8) / 2.5);
  };
  const std::size_t missing = count_missing(*survey, lines, seen);
  std::size_t strangers = 0;
  for (const RingSet& set : sets) strangers = std::max(strangers, count_strangers(set, pose, *survey, seen));

  const std::string misplaced = fmt::format("the rings lie {:.2f} pixels off those of {}; {}",
                                            solution.residual, calibrant.name, advice);
  if (misfit(freer) > leeway) return refuse(Stage::fit, misplaced);
  if (10 * missing > seen.size() || 7 * strangers > seen.size()) {
    return refuse(Stage::pattern,
                  fmt::format("the rings are not those of {}: {} fit, but {} of its strong lines are missing "
                              "and {} rings belong to none; {}",
                              calibrant.name, seen.size(), missing, strangers, advice));
  }
  if (std::abs(solution.stretch - 1) > std::max(0.005, 4 * solution.stretch_error)) {
    return refuse(
        Stage::wavelength,
        fmt::format("the rings of {} fit a wavelength of {:.4g} m, and not {:.5g} m; {}", calibrant.name,
                    solution.stretch * exposure.wavelength, exposure.wavelength, advice));
  }
  if (misfit(*fit) > leeway) return refuse(Stage::fit, misplaced);
  if (!(solution.centre_error.length() < 1 && solution.distance_error < 0.003 * pose.distance &&
        solution.tilt_error < 0.5 * degree)) {
    return refuse(Stage::precision,
                  fmt::format("the arcs are too few, short or faint: they fix the beam centre only to {:.2f} "
                              "pixels, the distance to {:.2f}% and the tilt to {:.2f}°",
                              solution.centre_error.length(), 100 * solution.distance_error / pose.distance,
                              solution.tilt_error / degree));
  }
  if (fit->mirrored_rival())
    return refuse(Stage::precision, "the rings fit nearly as well if the detector leans the other way");
  return {Stage::done, {}, solution};
}

bool differ(const Pose& a, const Pose& b) {
  return std::abs(a.distance / b.distance - 1) > 0.01 || (a.centre - b.centre).length() > 5;
}

/// Tries each way of indexing the last set of rings.
Attempt try_rings(const Exposure& exposure, const Calibrant& calibrant, const std::vector<RingSet>& sets) {
  const std::size_t rings = sets.back().rings.size();
  if (rings < least_rings) {
    return {Stage::rings, fmt::format("it shows fewer than the {} rings that are needed", least_rings)};
  }
  std::vector<Attempt> attempts{
      {Stage::indexing, fmt::format("its {} rings are not those of {}; {}", rings, calibrant.name, advice)}};
  for (const Pose& pose : index_rings(sets.back(), calibrant.lines))
    attempts.push_back(try_pose(exposure, calibrant, pose, sets));
  std::ranges::stable_sort(attempts, {}, [](const Attempt& attempt) {
    return std::pair(-static_cast<int>(attempt.stage), attempt.solution.residual);
  });
  const Solution& best = attempts[0].solution;
  for (const Attempt& other : attempts) {
    // A rival counts even if it is too loosely fixed to be given itself.
    if (attempts[0].stage < Stage::done || other.stage < Stage::precision) break;
    if (!differ(best.pose, other.solution.pose) || other.solution.residual > 2 * best.residual) continue;
    throw InputError(
        "no geometry is sure, since the rings fit {} nearly as well at {:.1f} mm as at {:.1f} mm",
        calibrant.name, other.solution.pose.distance * exposure.pitch * 1e3,
        best.pose.distance * exposure.pitch * 1e3);
  }
  return attempts[0];
}

}  // namespace

Solution solve(const Exposure& exposure, const Calibrant& calibrant) {
  constexpr std::size_t max_bins = 5'000'000, least_side = 48, max_binning = 16;
  const Shape shape = exposure.image.shape;
  if (std::ranges::none_of(exposure.image.values, [](float value) { return value > 0; }))
    throw InputError("the frame is empty: no valid pixel is above 0");
  std::vector<RingSet> sets;
  std::optional<Attempt> furthest;
  // Broad, faint and spotty rings show only in coarser bins.
  for (std::uint32_t binning = 1; binning <= max_binning; binning *= 2) {
    if (furthest && std::min(shape.rows, shape.columns) < least_side * binning) break;
    if (shape.pixels() > max_bins * binning * binning) continue;
    sets.push_back(find_rings(find_ridges(exposure, binning), binning));
    Attempt attempt = try_rings(exposure, calibrant, sets);
    if (attempt.stage == Stage::done) return attempt.solution;
    if (!furthest || attempt.stage > furthest->stage) furthest = std::move(attempt);
    // Coarser bins would only find the same rings again.
    if (furthest->stage >= Stage::wavelength) break;
  }
  throw InputError("the frame gives no geometry, since {}", furthest->objection);
}

}  // namespace scatterd::calibrate
