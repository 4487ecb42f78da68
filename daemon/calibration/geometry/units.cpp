#include "daemon/calibration/geometry/units.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "daemon/config/second_axis.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

/// A unit's value is outer(factor * base), where the base is r in m, 2θ in radians or sin(θ)/λ in 1/m.
/// For a fibre unit it is an angle in radians, or a part of q/2π in 1/m.
struct UnitDefinition {
  enum class Base : std::uint8_t { radius, two_theta, sine_over_wavelength, fibre_angle, fibre_q };
  enum class Outer : std::uint8_t { none, square, inverse, log, log10, log1p, asinh };

  std::string_view name, quantity, units;
  Base base;
  double factor;
  Outer outer = Outer::none;
  std::optional<FibreQuantity> fibre;
};

namespace {

using Base = UnitDefinition::Base;
using Outer = UnitDefinition::Outer;
using Fibre = FibreQuantity;

constexpr Base sine = Base::sine_over_wavelength;
constexpr double four_pi = 4 * std::numbers::pi, nm = 1e-9, angstrom = 1e-10;

constexpr UnitDefinition q_per_nm(std::string_view name, std::string_view quantity, Fibre fibre) {
  return {name, quantity, "1/nm", Base::fibre_q, 2 * std::numbers::pi * nm, Outer::none, fibre};
}

constexpr UnitDefinition q_per_angstrom(std::string_view name, std::string_view quantity, Fibre fibre) {
  return {name, quantity, "1/angstrom", Base::fibre_q, 2 * std::numbers::pi * angstrom, Outer::none, fibre};
}

constexpr UnitDefinition angle_in_degrees(std::string_view name, std::string_view quantity, Fibre fibre) {
  return {name, quantity, "degrees", Base::fibre_angle, 180 / std::numbers::pi, Outer::none, fibre};
}

constexpr UnitDefinition angle_in_radians(std::string_view name, std::string_view quantity, Fibre fibre) {
  return {name, quantity, "rad", Base::fibre_angle, 1, Outer::none, fibre};
}

constexpr auto definitions = std::to_array<UnitDefinition>({
    {"q_nm^-1", "q", "1/nm", sine, (four_pi * nm)},
    {"q_A^-1", "q", "1/angstrom", sine, (four_pi * angstrom)},
    {"2th_deg", "2theta", "degrees", Base::two_theta, 180 / std::numbers::pi},
    {"2th_rad", "2theta", "rad", Base::two_theta, 1},
    {"r_mm", "r", "mm", Base::radius, 1e3},
    {"r_m", "r", "m", Base::radius, 1},
    {"d_A", "d", "angstrom", sine, 2 * angstrom, Outer::inverse},
    {"d_nm", "d", "nm", sine, 2 * nm, Outer::inverse},
    {"d_m", "d", "m", sine, 2, Outer::inverse},
    {"d*2_nm^-2", "d*2", "1/nm^2", sine, 2 * nm, Outer::square},
    {"d*2_A^-2", "d*2", "1/angstrom^2", sine, 2 * angstrom, Outer::square},
    {"log10(q.m)_None", "log10(q.m)", "", sine, four_pi, Outer::log10},
    {"log(q.nm)_None", "log(q.nm)", "", sine, (four_pi * nm), Outer::log},
    {"log(1+q.nm)_None", "log(1+q.nm)", "", sine, (four_pi * nm), Outer::log1p},
    {"log(1+q.A)_None", "log(1+q.A)", "", sine, (four_pi * angstrom), Outer::log1p},
    {"arcsinh(q.nm)_None", "arcsinh(q.nm)", "", sine, (four_pi * nm), Outer::asinh},
    {"arcsinh(q.A)_None", "arcsinh(q.A)", "", sine, (four_pi * angstrom), Outer::asinh},
    {"qtot_nm^-1", "q", "1/nm", sine, (four_pi * nm)},
    {"qtot_A^-1", "q", "1/angstrom", sine, (four_pi * angstrom)},
    q_per_nm("qip_nm^-1", "qip", Fibre::q_in_plane),
    q_per_angstrom("qip_A^-1", "qip", Fibre::q_in_plane),
    q_per_nm("qoop_nm^-1", "qoop", Fibre::q_out_of_plane),
    q_per_angstrom("qoop_A^-1", "qoop", Fibre::q_out_of_plane),
    q_per_nm("qxgi_nm^-1", "qxgi", Fibre::q_horizontal),
    q_per_angstrom("qxgi_A^-1", "qxgi", Fibre::q_horizontal),
    q_per_nm("qygi_nm^-1", "qygi", Fibre::q_out_of_plane),
    q_per_angstrom("qygi_A^-1", "qygi", Fibre::q_out_of_plane),
    q_per_nm("qzgi_nm^-1", "qzgi", Fibre::q_along_beam),
    q_per_angstrom("qzgi_A^-1", "qzgi", Fibre::q_along_beam),
    angle_in_degrees("chigi_deg", "chigi", Fibre::chi),
    angle_in_radians("chigi_rad", "chigi", Fibre::chi),
    angle_in_degrees("exit_angle_vert_deg", "exit_angle_vert", Fibre::exit_vertical),
    angle_in_radians("exit_angle_vert_rad", "exit_angle_vert", Fibre::exit_vertical),
    angle_in_degrees("exit_angle_horz_deg", "exit_angle_horz", Fibre::exit_horizontal),
    angle_in_radians("exit_angle_horz_rad", "exit_angle_horz", Fibre::exit_horizontal),
    angle_in_radians("scattering_angle_vert_rad", "scattering_angle_vert", Fibre::scattering_vertical),
    angle_in_radians("scattering_angle_horz_rad", "scattering_angle_horz", Fibre::scattering_horizontal),
});

const UnitDefinition& definition_of(std::string_view name) {
  const std::string wanted = lowercase(trimmed(name));
  std::string known;
  for (const UnitDefinition& definition : definitions) {
    if (lowercase(definition.name) == wanted) return definition;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", definition.name);
  }
  throw InputError("the unit {} is not supported; the units are {}", quoted_text(name), known);
}

double radius(const Point& p) {
  return std::sqrt(p.y * p.y + p.x * p.x);
}

double two_theta(const Point& p) {
  return p.z > 0 ? std::atan(radius(p) / p.z) : std::atan2(radius(p), p.z);
}

/// sin²θ = (1 - cos 2θ) / 2, rearranged in the forward direction so that small angles do not cancel.
double sine_of_theta(const Point& p) {
  const double across = p.y * p.y + p.x * p.x;
  const double length = std::sqrt(across + p.z * p.z);
  return std::sqrt(p.z > 0 ? across / (2 * length * (length + p.z)) : (length - p.z) / (2 * length));
}

void apply(Outer outer, std::span<double> values) {
  const auto each = [&](auto function) { std::ranges::transform(values, values.begin(), function); };
  switch (outer) {
    case Outer::none:
      return;
    case Outer::square:
      return each([](double v) { return v * v; });
    case Outer::inverse:
      return each([](double v) { return 1 / v; });
    case Outer::log:
      return each([](double v) { return std::log(v); });
    case Outer::log10:
      return each([](double v) { return std::log10(v); });
    case Outer::log1p:
      return each([](double v) { return std::log1p(v); });
    case Outer::asinh:
      return each([](double v) { return std::asinh(v); });
  }
}

double undone(Outer outer, double value) {
  const std::array inverses{value,           std::sqrt(value),    1 / value,
                            std::exp(value), std::pow(10, value), std::expm1(value),
                            std::sinh(value)};
  return inverses.at(static_cast<std::size_t>(outer));
}

}  // namespace

void convert_unit(std::span<double> values, std::string_view from, std::string_view to,
                  std::optional<double> wavelength) {
  const UnitDefinition &old = definition_of(from), &fresh = definition_of(to);
  if (old.fibre != fresh.fibre) {
    throw InputError("{} cannot be turned into {}, since {} is a fibre unit, and no radial one", old.name,
                     fresh.name, old.fibre ? old.name : fresh.name);
  }
  if (old.base != fresh.base && (old.base == Base::radius || fresh.base == Base::radius))
    throw InputError("{} cannot be turned into {}; reduce the frames in that unit", old.name, fresh.name);
  if (old.base != fresh.base && !wavelength)
    throw InputError("turning {} into {} needs a wavelength, and there is none", old.name, fresh.name);
  for (double& value : values) {
    double base = undone(old.outer, value) / old.factor;
    if (old.base != fresh.base && wavelength)
      base = old.base == sine ? 2 * std::asin(base * *wavelength) : std::sin(base / 2) / *wavelength;
    value = fresh.factor * base;
  }
  apply(fresh.outer, values);
}

std::string canonical_unit(std::string_view name) {
  return std::string(definition_of(name).name);
}

bool is_fibre_unit(std::string_view unit) {
  return definition_of(unit).fibre.has_value();
}

AxisLabel label_of(std::string_view unit) {
  const UnitDefinition& definition = definition_of(unit);
  return {std::string(definition.quantity), std::string(definition.units)};
}

RadialUnit::RadialUnit(std::string_view name, std::optional<double> wavelength, const Grazing& grazing)
    : definition_(&definition_of(name)), factor_(definition_->factor), sample_(grazing) {
  if (definition_->base != sine && definition_->base != Base::fibre_q) return;
  if (!wavelength) {
    throw InputError("the unit {} needs a wavelength, and the geometry has none; add one, or use {}",
                     definition_->name, definition_->fibre ? "an exit angle" : "2th_deg");
  }
  factor_ /= *wavelength;
}

bool RadialUnit::can_be_negative() const {
  return definition_->fibre || definition_->outer == Outer::log || definition_->outer == Outer::log10;
}

bool RadialUnit::jumps_at_wedge() const {
  return definition_->fibre == Fibre::q_in_plane || definition_->fibre == Fibre::chi;
}

void RadialUnit::evaluate(std::span<const Point> points, std::span<double> values) const {
  const double factor = factor_;
  if (const std::optional<Fibre> fibre = definition_->fibre) {
    std::ranges::transform(points, values.begin(),
                           [&](const Point& p) { return factor * sample_.value(*fibre, p); });
  } else if (definition_->base == Base::radius) {
    std::ranges::transform(points, values.begin(), [=](const Point& p) { return factor * radius(p); });
  } else if (definition_->base == Base::two_theta) {
    std::ranges::transform(points, values.begin(), [=](const Point& p) { return factor * two_theta(p); });
  } else {
    std::ranges::transform(points, values.begin(), [=](const Point& p) { return factor * sine_of_theta(p); });
  }
  apply(definition_->outer, values);
}

}  // namespace scatterd
