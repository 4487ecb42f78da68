// The lines of an integration's phases, as kernels/phases takes them. pattern.cl explains the fields.
#pragma once

#include "daemon/stages/curve_batch.hpp"

namespace scatterd {

struct PhasePlan {
  std::array<double, 6> cell;
  double max_strain;
  std::array<cl_int, 6> cell_parameter;
  cl_uint cell_parameters, first_parameter, first_line, lines, first_strong, strong, place, unused;
};

struct LinePlan {
  std::array<double, 6> terms;
  double q, area;
};

struct PatternPlan {
  cl_uint first = 0;      ///< The bin with the lowest q of those that are fitted.
  cl_int direction = 1;   ///< It is -1 if q falls along the axis.
  cl_uint piece = 0;      ///< The bins in each piece of the background.
  std::vector<double> q;  ///< In 1/Å, rising.
  std::vector<double> bin_at;
  std::vector<PhasePlan> phases;
  std::vector<LinePlan> lines;
  cl_uint parameters = 0;
};

/// Gives a phase's numbers in the order in which the kernel writes them.
std::vector<Column> values_of_phase(const PhaseConfig& phase);

/// The phases' files must be loaded. Throws InputError if a phase has no line in the range.
PatternPlan plan_pattern(const CurveInputs& inputs);

}  // namespace scatterd
