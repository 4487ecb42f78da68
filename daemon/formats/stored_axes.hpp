#pragma once

#include "daemon/formats/result_file.hpp"
#include "scatterd/patterns.hpp"

namespace scatterd {

/// How a result file names each ErrorModel.
inline constexpr std::array error_model_names{"none", "poisson", "azimuthal", "hybrid", "variance"};

/// Gives the axes of an integration in a result file. Their config has only the name, the unit, the error
/// model, `second_axis` and `grazing`. It needs h5::lock() held, and throws InputError, listing the file's
/// integrations, if there is no such one.
PatternAxes stored_axes(hid_t file, const std::string& integration);

/// Says how two integrations' bins differ, or is empty if they are the same.
std::string axes_difference(const PatternAxes& one, const PatternAxes& other);

/// Gives the wavelength of an integration in a result file, in metres.
std::optional<double> stored_wavelength(hid_t file, const std::string& integration);

}  // namespace scatterd
