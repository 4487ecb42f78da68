// The fit of baseline + contrast exp(-2 (rate time)^stretch) to each region's g2.
#pragma once

#include "daemon/stages/xpcs/pixel_blocks.hpp"

namespace scatterd {

/// The numbers are stored and published.
enum class DecayState : std::uint8_t { fitted, too_little_data, no_decay, too_fast, too_slow, undetermined };
inline constexpr std::array decay_state_names{"fitted",   "too_little_data", "no_decay",
                                              "too_fast", "too_slow",        "undetermined"};

/// All numbers are NaN unless the state is `fitted`. A parameter that is fixed has an error of 0.
struct DecayFit {
  DecayState state = DecayState::fitted;
  double rate = no_value, contrast = no_value, baseline = no_value, stretch = no_value;
  double rate_error = no_value, contrast_error = no_value, baseline_error = no_value,
         stretch_error = no_value;
  double chi2 = no_value;  ///< For each degree of freedom.
};

/// The numbers of a fit, by their names in /entry/xpcs/fit. Messages put "fit_" before them.
inline constexpr std::array<std::pair<const char*, double DecayFit::*>, 9> decay_numbers{
    {{"rate", &DecayFit::rate},
     {"rate_error", &DecayFit::rate_error},
     {"contrast", &DecayFit::contrast},
     {"contrast_error", &DecayFit::contrast_error},
     {"baseline", &DecayFit::baseline},
     {"baseline_error", &DecayFit::baseline_error},
     {"stretch", &DecayFit::stretch},
     {"stretch_error", &DecayFit::stretch_error},
     {"chi2", &DecayFit::chi2}}};

/// Gives a fit for each region. `lag_time` is the time of a lag of 1, and rates are in its inverse unit.
std::vector<DecayFit> fit_decays(const G2& g2, const PixelBlocks& blocks, const DecayFitConfig& config,
                                 double lag_time);

/// Adds an array with an item for each region: "fit_state", and one for each of `decay_numbers`.
void add_fit_arrays(DerivedResult& result, const std::vector<DecayFit>& fits);

}  // namespace scatterd
