#pragma once

#include "tools/scatter/export/stored_curves.hpp"

namespace scatterd {

/// The x of exported curves.
struct CurveAxis {
  std::string unit;
  std::vector<double> positions;    ///< There is one for each stored bin.
  std::vector<std::size_t> bins;    ///< These bins have a position, and are written in this order.
  std::optional<double> angstroms;  ///< This is the wavelength that the positions hold for.
  std::string wavelength_note;      ///< This is a line for headers, or empty if no wavelength is known.
};

/// Converts the stored axis to `unit`, unless that is empty. With `other_angstroms`, the angles are those at
/// which that wavelength has the same q. Throws InputError if the file does not allow the conversion.
CurveAxis make_axis(const StoredCurves& stored, const std::string& unit,
                    std::optional<double> other_angstroms, bool rising);

/// Reads a wavelength in ångströms, or the name of a tube's line, such as CuKa1. Throws InputError.
double angstroms_of(const std::string& text);

bool is_angle(std::string_view unit);
bool is_q(std::string_view unit);

}  // namespace scatterd
