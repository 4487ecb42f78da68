// Scattering as a film or a fibre sees it, in the conventions of pyFAI's FiberIntegrator.
#pragma once

#include "daemon/calibration/geometry/point.hpp"
#include "scatterd/binning.hpp"

namespace scatterd {

/// Angles are in radians, and parts of q in units of 2π/λ.
enum class FibreQuantity : std::uint8_t {
  q_horizontal,
  q_out_of_plane,
  q_along_beam,
  q_in_plane,  ///< The length of the horizontal part and that along the beam, with the sign of the former.
  chi,         ///< The angle of q from the surface's normal, with the same sign.
  exit_vertical,
  exit_horizontal,
  scattering_vertical,
  scattering_horizontal,
};

/// The sample's axes. It takes positions in the laboratory, as Placement gives them.
class SampleFrame {
 public:
  explicit SampleFrame(const Grazing& grazing);

  double value(FibreQuantity quantity, const Point& position) const;

  /// Says on which side of the missing wedge a position lies. The in-plane q and chi jump between the sides.
  bool is_right_of_wedge(const Point& position) const { return q_of(oriented(position)).x > 0; }

 private:
  Point oriented(const Point& position) const;
  Point q_of(const Point& ray) const;
  Point exit_of(const Point& ray) const;

  std::uint32_t orientation_;
  double cos_incidence_, sin_incidence_, cos_tilt_, sin_tilt_;
};

}  // namespace scatterd
