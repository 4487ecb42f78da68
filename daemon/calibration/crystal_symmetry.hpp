// The space group of a CIF file, and what it asks of the cell.
#pragma once

#include <gemmi/symmetry.hpp>

#include "daemon/calibration/crystal.hpp"
#include "daemon/calibration/crystal_block.hpp"

namespace scatterd {

struct Symmetry {
  std::string name;
  gemmi::GroupOps operations;
};

/// Gives the block's symmetry. There are two, one for each choice of origin, if the block does not say which
/// it means. Throws InputError if there is none, or if `cell` contradicts it.
std::vector<Symmetry> read_symmetry(const CifBlock& block, const Cell& cell);

/// Gives what `Crystal::cell_ties` does.
std::array<int, 6> cell_ties_of(const gemmi::GroupOps& operations);

}  // namespace scatterd
