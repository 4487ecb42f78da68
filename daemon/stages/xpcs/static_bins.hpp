#pragma once

#include "daemon/calibration/geometry/geometry.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {

/// The host keeps sums for each static bin of each region, so their number has a limit.
inline constexpr std::size_t most_static_bins = 16384;

/// Sets the regions' static labels for `xpcs.static_bins`. Each region is cut into bins of equal width, in
/// the rings' unit or else in q, and a bin of fewer pixels than two blocks joins its neighbour. Throws
/// InputError, which names `setting`, if there is no geometry or the bins are too many.
void cut_into_static_bins(Regions& regions, const XpcsConfig& xpcs, const std::optional<Geometry>& geometry,
                          Shape shape, std::string_view setting);

/// Gives each pixel's centre in a radial unit.
std::vector<double> radial_positions(const Geometry& geometry, Shape shape, std::string_view unit);

}  // namespace scatterd
