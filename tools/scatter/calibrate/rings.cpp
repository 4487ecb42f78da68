#include "tools/scatter/calibrate/rings.hpp"

#include <random>

namespace scatterd::calibrate {
namespace {

constexpr std::size_t least_points = 10, shape_size = 6, shape_priors = 4;

/// Takes the six steps of a fit. The curves need not be those of a real pose, which keeps the fit nearly
/// linear. `size` is that of the pattern.
Conics stepped(Conics conics, std::span<const double> steps, double size) {
  conics.centre = conics.centre + Vec{steps[0], steps[1]};
  conics.keystone = conics.keystone + Vec{steps[2], steps[3]} * (1 / (size * size));
  conics.yy += steps[4] / size;
  conics.xx -= steps[4] / size;
  conics.yx += steps[5] / size;
  return conics;
}

/// These hold the curves near circles where short arcs leave their shape open.
void write_priors(const Conics& conics, double size, std::span<double> out) {
  out[0] = conics.keystone.y * size * 2;
  out[1] = conics.keystone.x * size * 2;
  out[2] = (conics.yy - 1) * 20;
  out[3] = conics.yx * 20;
}

/// The sine of the angle between a ridge and the curve through it.
double deviation(const Conics& conics, const RidgePoint& point) {
  const Vec gradient = conics.at(point.position).gradient;
  return gradient.dot(point.direction) / std::max(gradient.length(), 1e-9);
}

/// Gives places at which the normals of many ridges meet, the best first.
std::vector<Vec> likely_centres(const std::vector<RidgePoint>& points, double size) {
  std::mt19937 random(1);
  std::vector<std::pair<double, Vec>> found;
  for (int trial = 0; trial < 400; ++trial) {
    const RidgePoint &a = points[random() % points.size()], &b = points[random() % points.size()];
    const Vec normal{a.direction.x, -a.direction.y};
    const double reach = (b.position - a.position).dot(b.direction) / normal.dot(b.direction);
    if (!(std::abs(reach) < 30 * size)) continue;
    const Conics circles{a.position + normal * reach};
    double cost = 0;
    for (const RidgePoint& point : points) cost += std::min(std::abs(deviation(circles, point)), 0.25);
    found.emplace_back(cost, circles.centre);
  }
  std::ranges::stable_sort(found, {}, &std::pair<double, Vec>::first);
  std::vector<Vec> centres;
  for (const auto& [cost, centre] : found) {
    const auto is_near = [&, place = centre](Vec other) { return (other - place).length() < size / 8; };
    if (centres.size() < 3 && std::ranges::none_of(centres, is_near)) centres.push_back(centre);
  }
  return centres;
}

/// Turns the curves until they run along the ridges, and gives the cost that is left.
double follow_directions(Conics& conics, const std::vector<RidgePoint>& points, double tolerance,
                         double size) {
  const LeastSquares fit = fit_steps(shape_size, points.size() + shape_priors, [&](auto steps, auto out) {
    const Conics trial = stepped(conics, steps, size);
    write_priors(trial, size, out);
    for (std::size_t i = 0; i < points.size(); ++i)
      out[shape_priors + i] = softened(deviation(trial, points[i]) / tolerance);
  });
  conics = stepped(conics, fit.parameters, size);
  return fit.chi2;
}

/// Groups the points whose radii are within `reach` of a crowded one, the most crowded first.
std::vector<Ring> group(const Conics& conics, const std::vector<RidgePoint>& points, double reach) {
  std::vector<std::pair<double, Vec>> sorted;
  for (const RidgePoint& point : points) {
    if (std::abs(deviation(conics, point)) < 0.12)
      sorted.emplace_back(conics.at(point.position).radius, point.position);
  }
  constexpr auto radius_of = &std::pair<double, Vec>::first;
  std::ranges::stable_sort(sorted, {}, radius_of);
  const auto near = [&](double radius, double within) {
    return std::span(std::ranges::lower_bound(sorted, radius - within, {}, radius_of),
                     std::ranges::lower_bound(sorted, radius + within, {}, radius_of));
  };
  std::vector<std::pair<double, double>> crowds;
  for (const auto& [radius, position] : sorted) {
    double crowd = 0;
    for (const auto& other : near(radius, reach)) crowd += 1 - std::pow((other.first - radius) / reach, 2);
    crowds.emplace_back(crowd, radius);
  }
  std::ranges::sort(crowds, std::greater());
  std::vector<Ring> rings;
  for (const auto& [crowd, radius] : crowds) {
    const auto members = near(radius, reach);
    // A few points beside a ring are its stragglers.
    const auto covers = [&, own = radius](const Ring& ring) {
      return std::abs(ring.radius - own) < (members.size() * 5 < ring.points.size() ? 4 : 2) * reach;
    };
    if (members.size() < least_points || std::ranges::any_of(rings, covers)) continue;
    Ring& ring = rings.emplace_back(Ring{radius, {}});
    for (const auto& member : members) ring.points.push_back(member.second);
  }
  std::ranges::sort(rings, {}, &Ring::radius);
  return rings;
}

/// Bends the curves until each ring has one radius.
void follow_rings(Conics& conics, std::vector<Ring> rings, double tolerance, double size) {
  std::size_t all = 0, count = shape_priors;
  for (const Ring& ring : rings) all += ring.points.size();
  for (Ring& ring : rings) {
    std::ranges::stable_sort(ring.points, {}, [&](Vec point) { return (point - conics.centre).angle(); });
    ring.points = thinned(ring.points, std::max(ring.points.size() * 2000 / all, least_points));
    count += ring.points.size();
  }
  const LeastSquares fit = fit_steps(shape_size, count,
                                     [&](auto steps, std::span<double> out) {
                                       const Conics trial = stepped(conics, steps, size);
                                       write_priors(trial, size, out);
                                       out = out.subspan(shape_priors);
                                       for (const Ring& ring : rings)
                                         out = write_offsets(trial, ring.points, NAN, tolerance, out);
                                     },
                                     {1e-4, 12});
  conics = stepped(conics, fit.parameters, size);
}

}  // namespace

std::span<double> write_offsets(const Conics& conics, std::span<const Vec> points, double radius,
                                double tolerance, std::span<double> out) {
  if (std::isnan(radius)) {
    radius = 0;
    for (const Vec& point : points) radius += conics.at(point).radius / static_cast<double>(points.size());
  }
  for (std::size_t i = 0; i < points.size(); ++i)
    out[i] = softened(conics.offset(points[i], radius) / tolerance);
  return out.subspan(points.size());
}

RingSet find_rings(const std::vector<RidgePoint>& points, double blur) {
  RingSet set{.blur = blur};
  if (points.size() < 3 * least_points) return set;
  const std::vector<RidgePoint> few = thinned(points, 600);
  double size = 0, least_cost = INFINITY;
  for (const RidgePoint& point : points)
    size = std::max(size, (point.position - points[0].position).length());
  for (const Vec& centre : likely_centres(few, size)) {
    Conics conics{centre};
    follow_directions(conics, few, 0.15, size);
    if (const double cost = follow_directions(conics, few, 0.04, size); cost < least_cost) {
      least_cost = cost;
      set.conics = conics;
    }
  }
  if (!std::isfinite(least_cost)) return set;
  follow_directions(set.conics, thinned(points, 5000), 0.02, size);
  for (const double reach : {3.0, 3.0, 2.5, 2.0, 2.0, 1.5, 1.5, 1.2})
    follow_rings(set.conics, group(set.conics, points, reach * blur), reach * blur / 2, size);
  set.rings = group(set.conics, points, 1.2 * blur);
  return set;
}

}  // namespace scatterd::calibrate
