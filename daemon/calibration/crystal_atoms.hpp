// The atoms in the cell of a CIF file.
#pragma once

#include <gemmi/elem.hpp>
#include <gemmi/unitcell.hpp>

#include "daemon/calibration/crystal_symmetry.hpp"

namespace scatterd {

/// An entry in the list of atoms, with all its images in the cell.
struct AtomSite {
  struct Image {
    gemmi::Fractional position;
    gemmi::Op operation;  ///< The one that makes it.
  };
  gemmi::Element element = gemmi::El::X;
  double occupancy = 1;
  double u_iso = 0;                              ///< The mean squared displacement, in square ångströms.
  std::optional<gemmi::SMat33<double>> u_aniso;  ///< It takes the place of `u_iso`.
  std::vector<Image> images;
};

struct CellContent {
  Symmetry symmetry;
  std::vector<AtomSite> sites;
};

/// Fills the cell by the one of `choices` that agrees with the block's formula or multiplicities, if there
/// are two. Throws InputError.
CellContent read_atoms(const CifBlock& block, const gemmi::UnitCell& cell,
                       const std::vector<Symmetry>& choices);

}  // namespace scatterd
