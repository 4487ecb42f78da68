// The values of a series' frames. These functions may be called once the series has had a done frame.
#pragma once

#include "scatterd/config.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

/// Gives the names of Frame::values: those of the config, and then those that the first frame brought.
inline std::vector<std::string> given_names_of(const Series& series) {
  std::vector<std::string> names = series.config->values;
  names.insert(names.end(), series.further_values.begin(), series.further_values.end());
  return names;
}

/// Gives those names, and then the names of the values that the stages compute.
inline std::vector<std::string> value_names_of(const Series& series) {
  std::vector<std::string> names = series.config->value_names();
  names.insert(names.begin() + std::ssize(series.config->values), series.further_values.begin(),
               series.further_values.end());
  return names;
}

}  // namespace scatterd
